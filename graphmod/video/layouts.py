"""Where each published dataset keeps a video's truth, and what the video is called."""

from dataclasses import replace
from pathlib import Path

from graphmod.errors import InputError
from graphmod.video.files import FileFrames
from graphmod.video.folders import ImageFrames
from graphmod.video.images import IMAGE_SUFFIXES, entries
from graphmod.video.listing import Listing
from graphmod.video.names import storable
from graphmod.video.truth import ImageTruth, MatTruth
from graphmod.video.video import Video


def file_video(path: Path, root: Path, beside: Listing | None, truth: bool) -> Video:
    """A video file in the dataset `root`. `beside` lists its folder. `NAME/video.mp4` beside truth is called `NAME`."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is a single image; give the folder of frames")
    masks = beside and beside.masks_of(path)
    if masks and path.stem.lower() == "video" and path != root:
        name, category = _identify(path.parent, root)
    else:
        name, category = _identify(path, root)
        name = name.removesuffix(storable(path.suffix))
    if not (truth and beside and masks):
        return Video(name, category, FileFrames(path))
    found = _image_truth(masks, beside)
    if found and 0 in found.names:  # A file's frames have no numbers of their own, so these masks count from 0.
        found = replace(found, names={number + 1: mask for number, mask in found.names.items()})
    return Video(name, category, FileFrames(path), found, beside.parts.get("roi.bmp"))


def folder_video(listing: Listing, frames: ImageFrames, root: Path, masks: Path | None, truth: bool) -> Video:
    """The video whose folder `listing` lists, in the dataset `root`. `masks` is the folder of its truth, if known."""
    folder = listing.folder
    images = next((parent for parent in list(folder.parents)[:2] if parent.name.lower() == "jpegimages"), None)
    # DAVIS: JPEGImages/480p/bear is called bear.
    name, category = _identify(images.parent / folder.name if images else folder, root)
    if not truth:
        return Video(name, category, frames)
    if images and (annotations := _child(images.parent, "annotations", "annotations_unsupervised")):
        annotated = annotations.joinpath(*folder.relative_to(images).parts)
        masks = annotated if annotated.is_dir() else None
    if folder.parent.name.lower() == "jpegs" and (mats := _child(folder.parent.parent, "gt_matlab")):
        mat = _child(mats, f"{folder.name.lower()}_gt.mat")
        return Video(name, "ucsd", frames, MatTruth(mat) if mat else None, ucsd=True)
    found, roi = _image_truth(masks, listing) if masks else None, listing.parts.get("roi.bmp")
    if found and found.names.keys().isdisjoint(map(frames.number, range(len(frames.names)))):
        raise InputError(f"{found.folder}: no mask has the number of a frame in {frames.folder}")
    is_ucsd = folder.parent.name == f"{folder.name}_"  # FgSegNet's repacking of it.
    return Video(name, "ucsd" if is_ucsd else category, frames, found, roi, is_ucsd)


def _image_truth(masks: Path, listing: Listing) -> ImageTruth | None:
    return ImageTruth.find(masks, listing.parts.get("roi.bmp"), listing.parts.get("temporalroi.txt"))


def _identify(path: Path, root: Path) -> tuple[str, str]:
    """A video's name and category: its path under the dataset, and that path's first folder or the dataset."""
    is_inside = path != root and path.is_relative_to(root)
    parts, above = (path.relative_to(root).parts, root) if is_inside else ((path.name,), path.parent)
    return storable("/".join(parts)), storable(parts[0] if len(parts) > 1 else above.name)


def _child(folder: Path, *names: str) -> Path | None:
    """The entry that has the first of these names, in any letter case."""
    found = {entry.name.lower(): folder / entry.name for entry in entries(folder)}
    return next((found[name] for name in names if name in found), None)
