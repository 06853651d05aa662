"""A hyperparameter search. It takes the arguments of `graphmod tune`."""

from ray_jobs import submit

if __name__ == "__main__":
    submit("tune")
