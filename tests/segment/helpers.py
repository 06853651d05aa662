import numpy as np

import graphmod
from tests.helpers import table

SQUARE = np.zeros((20, 30), np.uint8)
SQUARE[4:12, 6:16] = 1


def nodes(videos, **settings):
    graphmod.build_nodes(videos, videos.parent / "work", ray="off", scenes=0, **settings)
    return [(row["video"], row["frame"], row["box"], row["class"]) for row in table(videos.parent / "work/nodes")]
