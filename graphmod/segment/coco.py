"""Instances that a user already has, as COCO JSON with RLE or polygons."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pycocotools import mask as coco

from graphmod.errors import GraphmodError, InputError, reading
from graphmod.instances import Instance
from graphmod.motion.clip import Clip
from graphmod.segment.base import check_count
from graphmod.video.frames import frame_number
from graphmod.video.images import check_size, file_number
from graphmod.video.names import best_matches

_MALFORMED = (KeyError, TypeError, AttributeError, IndexError, RecursionError, OverflowError)
Image = tuple[Path, dict[str, Any], list[dict[str, Any]]]
"""The JSON file, its record of an image, and that image's annotations."""


class CocoInstances:
    """`path` is a JSON file or a folder of them.

    The number in an image's `file_name` is its frame. Its folder names the video, or else the JSON file's name does.
    """

    def __init__(self, path: str, threshold: float = 0.0, videos: Sequence[str] = ()) -> None:
        self._path, self._threshold, self._alone = Path(path), threshold, len(videos) == 1
        found: dict[str, dict[int, Image]] = defaultdict(dict)
        files = [file for file in sorted(self._path.rglob("*")) if file.suffix.lower() == ".json"]
        for file in files if self._path.is_dir() else [self._path]:
            with reading(file, "the COCO JSON", *_MALFORMED):
                for folder, number, image in self._images(file):
                    if found[folder].setdefault(number, image) is not image:
                        raise GraphmodError(f"{file}: lists frame {number} of {folder} twice")
        self._videos: dict[str, dict[int, Image]] = {}
        for folder, images in found.items():
            matches = list(videos) if self._alone and len(found) == 1 else best_matches(folder, videos)
            if len(matches) > 1 or (matches and matches[0] in self._videos):
                raise GraphmodError(f"{path}: cannot tell which video {folder!r} is; give full folders in file_name")
            self._videos |= dict.fromkeys(matches, images)

    def _images(self, file: Path) -> Iterator[tuple[str, int, Image]]:
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
            raise GraphmodError(f"{file}: needs `images` and `annotations`; a bare results list names no frames")
        names = {category["id"]: str(category["name"]) for category in document.get("categories", ())}
        annotations = defaultdict(list)
        for annotation in document["annotations"]:
            if annotation.get("score", 1) >= self._threshold:
                annotation["name"] = names.get(annotation.get("category_id"), "")
                annotations[annotation["image_id"]].append(annotation)
        own = file.relative_to(self._path if self._path.is_dir() else file.parent).with_suffix("").as_posix()
        for image in document["images"]:
            name = PurePosixPath(image["file_name"].replace("\\", "/"))
            folder = name.parent.parent if name.parent.name.lower() in ("input", "in", "images") else name.parent
            if (number := file_number(Path(name))) is None:
                raise GraphmodError(f"{file}: the file_name {name} holds no frame number")
            yield str(folder) if folder.name else own, number, (file, image, annotations[image["id"]])

    def segment(self, clip: Clip) -> Iterator[list[Instance]]:
        if clip.name not in self._videos:
            raise InputError(f"{self._path}: lists no images of {clip.name}")
        for index in clip.indices:
            number = frame_number(clip.frames, clip.timeline, index)
            file, image, annotations = self._videos[clip.name].get(number, (self._path, {}, []))
            where = f"{file}, image {image.get('file_name')}"
            with reading(where, "its annotations", *_MALFORMED):
                check_count(where, len(annotations))
                check_size(where, (image.get("height", clip.size[0]), image.get("width", clip.size[1])), clip.size)
                masks = (_decode(where, one["segmentation"], clip.size) for one in annotations)
                found = [
                    Instance.from_mask(m, a.get("score", 1), a["name"]) for m, a in zip(masks, annotations, strict=True)
                ]
            yield found


def _decode(where: str, segmentation: Any, size: tuple[int, int]) -> np.ndarray:
    """pycocotools trusts its input, so sizes are checked first."""
    if isinstance(segmentation, list):
        if not segmentation:
            raise ValueError("an annotation has a box but no segmentation")
        polygons = [np.asarray(polygon, float).ravel() for polygon in segmentation]
        if not all((np.abs(polygon) <= 4 * max(size)).all() for polygon in polygons):
            raise ValueError("a polygon lies far outside the frame")
        drawn = [polygon.tolist() for polygon in polygons if len(polygon) >= 6]
        return coco.decode(coco.merge(coco.frPyObjects(drawn, *size))) if drawn else np.zeros(size, bool)
    check_size(where, tuple(segmentation["size"]), size)
    if isinstance(counts := segmentation["counts"], list):
        if min(counts) >= 0 and sum(counts) == size[0] * size[1]:
            return coco.decode(coco.frPyObjects(segmentation, *size))
    else:
        try:  # It refuses counts that run over, but leaves stray memory in the mask where they fall short.
            coco.decode({"size": [size[0] * size[1] - 1, 1], "counts": counts})
        except ValueError:
            return coco.decode(segmentation)
    raise ValueError("RLE counts do not add up to the frame")
