import numpy as np

from graphmod.features.columns import STORED_COLUMNS
from graphmod.store.nodes import Nodes


def nodes_of(rows, rate=10):
    """From (frame, left, top) of 20x20 boxes in a 200x400 frame, which no flow has been measured for."""
    frames, left, top = np.array(sorted(rows)).T
    steps, features = (np.zeros((len(frames), width), np.float32) for width in (4, len(STORED_COLUMNS)))
    return Nodes(frames, np.c_[left, top, left + 20, top + 20], steps, features, frames / rate, (200, 400))
