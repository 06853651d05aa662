"""Batch detection. It takes the arguments of `graphmod detect`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("detect")
