"""Stage 1. It takes the arguments of `graphmod nodes`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("nodes")
