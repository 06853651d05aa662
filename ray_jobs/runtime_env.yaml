# The checkout's code goes to every node. Its dependencies must be there already: see cluster.yaml.
working_dir: .
excludes: [".git", ".venv*", "demo", "docs", "tests", "__pycache__"]
