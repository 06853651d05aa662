"""Tracks in the formats that other tools read. Both stream, so length costs no memory."""

import json
from collections.abc import Callable, Iterable
from typing import IO, Any

import numpy as np
from pycocotools import mask as coco

from graphmod.instances import UNNAMED


def write_mot(file: IO[bytes], frames: Iterable[Any]) -> None:
    """MOTChallenge text: frame, id, left, top, width, height, confidence, -1, -1, -1. All count from 1."""
    for frame in frames:
        for track, one in zip(frame.track_ids, frame.objects, strict=True):
            left, top, right, bottom = one.box
            box = f"{left + 1},{top + 1},{right - left},{bottom - top}"
            file.write(f"{frame.index + 1},{track},{box},{one.score:.3f},-1,-1,-1\n".encode())


def write_coco(file: IO[bytes], frames: Iterable[Any], file_name: Callable[[int], str]) -> None:
    """COCO JSON with RLE masks and a `track_id` on each annotation. `frames` is iterated twice."""
    categories: dict[str, int] = {}

    def annotations() -> Iterable[dict[str, Any]]:
        found = (
            (frame, *pair) for frame in frames for pair in zip(frame.track_ids.tolist(), frame.objects, strict=True)
        )
        for number, (frame, track, one) in enumerate(found, 1):
            mask, (left, top, right, bottom) = np.zeros(frame.size, np.uint8, "F"), one.box
            mask[one.window] = one.mask
            yield {
                "id": number,
                "image_id": frame.index + 1,
                "category_id": categories.setdefault(one.category or UNNAMED, len(categories) + 1),
                "track_id": track,
                "bbox": [left, top, right - left, bottom - top],
                "area": one.area,
                "score": round(one.score, 3),
                "iscrowd": 0,
                "segmentation": {"size": frame.size, "counts": coco.encode(mask)["counts"].decode()},
            }

    def section(name: str, items: Iterable[dict[str, Any]]) -> None:
        file.write(f', "{name}": ['.encode())
        for at, item in enumerate(items):
            file.write((",\n" * bool(at) + json.dumps(item)).encode())
        file.write(b"]")

    file.write(b'{"info": {"description": "Moving objects found by graphmod"}')
    images = (
        {"id": f.index + 1, "file_name": file_name(f.index), "height": f.size[0], "width": f.size[1], "time": f.time}
        for f in frames
    )
    section("images", images)
    section("annotations", annotations())
    section("categories", ({"id": number, "name": name} for name, number in categories.items()))
    file.write(b"}\n")
