"""Where the frames and pixels that users marked under version 1 of the stored formats are now.

That version read a folder in the natural order of its names, counted only the frames that a lenient decoder gave, and
turned a mirrored video without flipping it.
"""

from collections.abc import Mapping

import numpy as np

from graphmod.video.files import FileFrames
from graphmod.video.folders import ImageFrames
from graphmod.video.frames import Frames
from graphmod.video.timeline import Timeline

_FLIPPED_AXES: Mapping[tuple[tuple[str, str], ...], int] = {
    (("hflip", ""),): 0,
    (("vflip", ""),): 0,
    (("transpose", "cclock_flip"),): 1,
    (("transpose", "clock_flip"),): 1,
}


def present_indices(frames: Frames, timeline: Timeline) -> dict[int, int]:
    """For each former index whose frame still has a picture of its own, that frame's index now."""
    if any(name == "rotate" for name, _ in timeline.display.filters):
        return {}
    sound = np.flatnonzero(~timeline.damaged).tolist()
    if isinstance(frames, ImageFrames):
        return {int(timeline.order[index]): index for index in sound}
    if not isinstance(frames, FileFrames) or not timeline.damage:
        return {index: index for index in sound}
    if not timeline.decoding.by_stamp:
        return {index: index for index in sound if index < timeline.damage[0].start}
    by_stamp = {int(timeline.positions[index]): index for index in sound}
    decoded = enumerate(frames.decode(timeline.decoding))
    return {former: by_stamp[stamp] for former, (stamp, _) in decoded if stamp in by_stamp}


def flipped_axis(timeline: Timeline) -> int | None:
    """The axis along which a former picture must be flipped to match today's, if any."""
    return _FLIPPED_AXES.get(timeline.display.filters)
