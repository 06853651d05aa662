# A CPU head and up to 16 spot GPU workers on AWS. Run `ray up cluster.yaml` in the checkout; see docs/clusters.md.
cluster_name: graphmod
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # Without this Ray gives nodes public addresses. Reach the head through a VPN or a bastion in the VPC.
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver, which holds the graph, and no workers.
    node_config:
      InstanceType: r6i.2xlarge
      # Fill in these two. The image is Ubuntu 22.04 or later with an NVIDIA driver for CUDA 13.
      ImageId: &image ami-FILL-IN
      # Every group that Ray makes opens SSH to the world, so make your own: docs/clusters.md has the commands.
      SecurityGroupIds: &group [sg-FILL-IN]
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      SecurityGroupIds: *group
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: ray-autoscaler-v1}  # Ray's own role, which can use S3. Give yours instead.

file_mounts:
  ~/graphmod: .
  ~/.ray/auth_token: ~/.ray/auth_token  # Make it with `ray get-auth-token --generate`.
rsync_exclude: ["**/.git", "**/.venv*", "**/demo"]
rsync_filter: [.gitignore]

# The head installs the CUDA build too, so all nodes match.
setup_commands:
  - >-
    test -d ~/miniforge || (curl -fsSLo /tmp/miniforge.sh
    https://github.com/conda-forge/miniforge/releases/latest/download/Miniforge3-Linux-x86_64.sh
    && bash /tmp/miniforge.sh -b -p ~/miniforge)
  - >-
    test -d ~/env || CONDA_OVERRIDE_CUDA=13.0 ~/miniforge/bin/conda create --yes --quiet --prefix ~/env --override-channels
    --channel conda-forge python=3.11 'detectron2=0.6=cuda*' 'setuptools<82' pip
  - ~/env/bin/pip install --quiet "$HOME/graphmod[dgl,accurate,s3,jobs]" boto3
  - ~/env/bin/pip install --quiet --no-deps resnest==0.0.6b20230402
  - grep -q RAY_AUTH_MODE ~/.bashrc || echo 'export PATH=~/env/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port 6379 --dashboard-host 127.0.0.1 --autoscaling-config ~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address $RAY_HEAD_IP:6379
