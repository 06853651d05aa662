"""Instances that a user already has, as one label image per frame."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from graphmod.errors import InputError
from graphmod.instances import Instance
from graphmod.motion.clip import Clip
from graphmod.segment.base import check_count
from graphmod.video.frames import frame_number
from graphmod.video.images import check_size, numbered_images, read_image
from graphmod.video.names import folder_of


class PngInstances:
    """`path/NAME/` holds a PNG per frame, numbered like the frames. Each value or colour but 0 is one instance."""

    def __init__(self, path: str, videos: Sequence[str] = ()) -> None:
        self._root, self._videos = Path(path), videos

    def segment(self, clip: Clip) -> Iterator[list[Instance]]:
        folder = folder_of(self._root, clip.name, self._videos)
        images = numbered_images(folder)
        if images.keys().isdisjoint(map(clip.frames.number, range(clip.timeline.count))):
            raise InputError(f"{folder}: no image has the number of a frame of {clip.name}")
        for index in clip.indices:
            path = images.get(frame_number(clip.frames, clip.timeline, index))
            yield _instances(path, clip.size) if path else []


def _instances(path: Path, size: tuple[int, int]) -> list[Instance]:
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path}: JPEG blurs instance ids; save it as PNG")
    ids = read_image(path, indices=True)
    check_size(path, ids.shape, size)
    ids = ids @ np.array([1 << 16, 1 << 8, 1]) if ids.ndim == 3 else ids
    check_count(path, len(values := np.union1d(ids, 0)) - 1)
    numbered = np.searchsorted(values, ids)
    return [
        Instance.from_mask(numbered[window] == number, origin=(window[1].start, window[0].start))
        for number, window in enumerate(ndimage.find_objects(numbered), 1)
    ]
