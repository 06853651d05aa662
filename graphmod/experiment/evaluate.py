"""Score a folder of masks against a dataset's truth."""

from pathlib import Path
from typing import Any

from graphmod.errors import GraphmodError
from graphmod.experiment.metrics import Counts, summarise
from graphmod.places import Place, place
from graphmod.threads import in_threads
from graphmod.video.dataset import Video, find_videos
from graphmod.video.images import check_size, numbered_images, read_mask
from graphmod.video.names import folder_of


def evaluate_masks(dataset: Place, masks: Place) -> dict[str, Any]:
    """CDNet's metrics for `masks/NAME/bin000001.png`, as {"videos": .., "categories": .., "overall": ..}.

    Every video with truth needs a mask for each frame with truth. Only 255 counts as moving (1, in a 0/1 mask).
    """
    videos, root = [video for video in find_videos([place(dataset)]) if video.truth], place(masks)
    if not videos:
        raise GraphmodError(f"{dataset}: no video in it has ground truth")
    if not root.is_dir():
        raise GraphmodError(f"{root}: no such folder")
    names = [video.name for video in videos]
    counts = in_threads(lambda video: _count(video, folder_of(root, video.name, names)), videos)
    return summarise(
        (video.name, video.category, total) for video, total in zip(videos, counts, strict=True) if any(total)
    )


def _count(video: Video, folder: Path) -> Counts:
    masks, timeline, total = numbered_images(folder), video.frames.scan(), Counts()
    if 0 in masks:
        raise GraphmodError(f"{masks[0]}: masks are counted from 1, whatever the frames' own numbers")
    for number, truth in enumerate(video.read_truth(timeline, range(timeline.count)), 1):
        if truth is not None:
            if number not in masks:
                raise GraphmodError(f"{folder / f'bin{number:06}.png'}: is missing, and frame {number} has truth")
            mask = read_mask(masks[number])
            check_size(masks[number], mask.shape, timeline.size)
            total = total.plus(Counts.of(mask == 255, truth))
    return total
