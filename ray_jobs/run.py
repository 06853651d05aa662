"""All four stages. It takes the arguments of `graphmod run`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("run")
