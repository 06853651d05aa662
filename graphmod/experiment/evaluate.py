"""Score a folder of masks against a dataset's truth."""

from pathlib import Path
from statistics import fmean
from typing import Any

from graphmod.errors import GraphmodError, InputError
from graphmod.experiment.davis import frame_measures
from graphmod.experiment.metrics import DAVIS_METRICS, Counts, summarise
from graphmod.places import Place, place
from graphmod.threads import in_threads
from graphmod.video.dataset import Video, find_videos
from graphmod.video.frames import Timeline
from graphmod.video.images import check_size, numbered_images, read_mask
from graphmod.video.names import folder_of


def evaluate_masks(dataset: Place, masks: Place) -> dict[str, Any]:
    """CDNet's and DAVIS's metrics for `masks/NAME/bin000001.png`, as {"videos": .., "categories": .., "overall": ..}.

    Every video with truth needs a mask for each frame with truth. Only 255 counts as moving (1, in a 0/1 mask).
    """
    videos, root = [video for video in find_videos([place(dataset)]) if video.truth], place(masks)
    if not videos:
        raise GraphmodError(f"{dataset}: no video in it has ground truth")
    if not root.is_dir():
        raise GraphmodError(f"{root}: no such folder")
    names = [video.name for video in videos]

    def row(video: Video) -> dict[str, Any]:
        counts, davis = score_masks(video, video.frames.scan(), folder_of(root, video.name, names))
        return {"category": video.category, **counts._asdict(), **counts.metrics(), **davis} if any(counts) else {}

    return summarise({name: found for name, found in zip(names, in_threads(row, videos), strict=True) if found})


def score_masks(video: Video, timeline: Timeline, folder: Path) -> tuple[Counts, dict[str, float]]:
    """One video's pixel counts, and its `jaccard` and `boundary_f`: the means over the frames with truth."""
    masks, total, frames = numbered_images(folder), Counts(), []
    if 0 in masks:
        raise InputError(f"{masks[0]}: masks are counted from 1, whatever the frames' own numbers")
    for number, truth in enumerate(video.read_truth(timeline, range(timeline.count)), 1):
        if truth is not None:
            if number not in masks:
                raise InputError(f"{folder / f'bin{number:06}.png'}: is missing, and frame {number} has truth")
            mask = read_mask(masks[number]) == 255
            check_size(masks[number], mask.shape, timeline.size)
            total = total.plus(Counts.of(mask, truth))
            frames.append(frame_measures(mask, truth))
    return total, dict(zip(DAVIS_METRICS, map(fmean, zip(*frames, strict=True)), strict=False))
