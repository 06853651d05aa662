"""Stage 3. It takes the arguments of `graphmod sweep`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("sweep")
