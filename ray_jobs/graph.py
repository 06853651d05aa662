"""Stage 2. It takes the arguments of `graphmod graph`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("graph")
