# A head without workers, and spot CPU and GPU workers, on AWS. Run `ray up cluster.yaml` in the checkout.
# Fill in the three FILL-INs, and make the two instance profiles: docs/clusters.md has the commands.
cluster_name: graphmod
max_workers: 32
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true  # Ray connects to private addresses. Reach the head through a VPN or a bastion in the VPC.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver, which holds the graph, and no workers.
    node_config:
      InstanceType: r6i.2xlarge
      IamInstanceProfile: {Name: graphmod-head}  # Ray's own role lacks iam:PassRole, so it could start no worker.
      ImageId: &image ami-FILL-IN  # Ubuntu 22.04 or later with an NVIDIA driver for CUDA 13.
      # Only this keeps a node from getting a public address. The subnet needs a NAT gateway, for packages and S3.
      NetworkInterfaces: &network
        - {DeviceIndex: 0, AssociatePublicIpAddress: false, SubnetId: subnet-FILL-IN, Groups: [sg-FILL-IN]}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: m7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: graphmod-worker}
      ImageId: *image
      NetworkInterfaces: *network
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: graphmod-worker}
      ImageId: *image
      NetworkInterfaces: *network
      BlockDeviceMappings: *disk

file_mounts:
  ~/graphmod: .
  ~/.ray/auth_token: ~/.ray/auth_token  # Make it with `ray get-auth-token --generate`.
rsync_exclude: ["**/.git", "**/.venv*", "**/demo"]
rsync_filter: [.gitignore]
# The head lists the versions that it installed, and every worker installs the same, whenever it starts.
cluster_synced_files: [~/versions]

setup_commands:
  - >-
    test -d ~/miniforge || (curl -fsSLo /tmp/miniforge.sh
    https://github.com/conda-forge/miniforge/releases/latest/download/Miniforge3-Linux-x86_64.sh
    && bash /tmp/miniforge.sh -b -p ~/miniforge)
  - grep -q RAY_AUTH_MODE ~/.bashrc || echo 'export PATH=~/env/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
# The head installs the CUDA build too, so all nodes match.
head_setup_commands:
  - >-
    test -d ~/env || CONDA_OVERRIDE_CUDA=13.0 ~/miniforge/bin/conda create --yes --quiet --prefix ~/env --override-channels
    --channel conda-forge python=3.11.7 'detectron2=0.6=cuda*' 'setuptools<82' pip
  - ~/env/bin/pip install --quiet "$HOME/graphmod[dgl,accurate,s3,jobs]" ray==2.61.0 boto3==1.44.23
  - ~/env/bin/pip install --quiet --no-deps resnest==0.0.6b20230402
  - mkdir -p ~/versions && ~/miniforge/bin/conda list --prefix ~/env --explicit > ~/versions/conda.txt
  - ~/env/bin/pip list --format freeze --exclude graphmod > ~/versions/pip.txt
worker_setup_commands:
  - test -d ~/env || ~/miniforge/bin/conda create --yes --quiet --prefix ~/env --file ~/versions/conda.txt
  - ~/env/bin/pip install --quiet --no-deps --requirement ~/versions/pip.txt ~/graphmod

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port 6379 --dashboard-host 127.0.0.1 --autoscaling-config ~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address $RAY_HEAD_IP:6379
