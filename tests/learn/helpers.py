import numpy as np
import torch

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]

CPU = torch.device("cpu")


def some_labels(nodes, trials, seed=0):
    return np.random.default_rng(seed).choice([-1, 0, 1], (nodes, trials), p=[0.1, 0.8, 0.1]).astype(np.int8)
