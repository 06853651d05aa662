"""A stored video's tracks, which are followed once and then read by every later step."""

import numpy as np

from graphmod.store.files import is_whole, read_arrays, write_arrays
from graphmod.store.fingerprint import fingerprint
from graphmod.store.layout import Layout
from graphmod.store.manifest import VideoRecord
from graphmod.store.nodes import read_nodes
from graphmod.track.tracker import follow


def stored_tracks(paths: Layout, video: VideoRecord) -> np.ndarray:
    """The tracks of all of a video's nodes. The first call follows them, and stores them for all later ones."""
    if not is_whole(path := paths.cached("tracks", fingerprint([chunk.key for chunk in video.chunks]))):
        write_arrays(path, {"tracks": follow(read_nodes(paths, video))})
    return read_arrays(path)["tracks"]
