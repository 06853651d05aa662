"""Stage 4. It takes the arguments of `graphmod report`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("report")
