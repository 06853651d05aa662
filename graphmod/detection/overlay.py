"""Draw what was found on a video's frames."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from graphmod.detection.boundaries import forward_of
from graphmod.detection.frames import FrameResult
from graphmod.pages import pictures
from graphmod.store.manifest import Boundary, Track

_COLOURS = ((0, 200, 150), (255, 170, 0), (80, 150, 255), (255, 90, 140), (170, 120, 255), (150, 220, 40))
_YELLOW = (255, 240, 0)


def annotate(image: np.ndarray, frame: FrameResult) -> np.ndarray:
    """A copy of an RGB frame with each object outlined in its track's colour."""
    picture = image.copy()
    for track, one in zip(frame.track_ids.tolist(), frame.objects, strict=True):
        colour, size = _COLOURS[track % len(_COLOURS)], _font_size(image)
        picture[one.window] = pictures.outlined(picture[one.window], one.mask, colour, 1 + len(image) // 500)
        cv2.putText(picture, str(track), (one.box[0], max(10, one.box[1] - 3)), 0, size, colour, 1, cv2.LINE_AA)
    return picture


class RunningCounts:
    """Draws the lines and zones, each with its crossings so far. A line's arrow points forward."""

    def __init__(self, boundaries: Sequence[Boundary], tracks: Iterable[Track]) -> None:
        self._boundaries, self._counts = boundaries, Counter[tuple[str, str]]()
        self._coming = deque(sorted((one for track in tracks for one in track.crossings), key=lambda one: one.time))

    def draw(self, picture: np.ndarray, time: float) -> np.ndarray:
        """Draw on the frame of that second. Times must rise."""
        while self._coming and self._coming[0].time <= time:
            crossing = self._coming.popleft()
            self._counts[crossing.name, crossing.direction] += 1
        thickness = 1 + len(picture) // 500
        for boundary in self._boundaries:
            corners = np.rint(boundary.points).astype(np.int32)
            cv2.polylines(picture, [corners], not boundary.is_line, _YELLOW, thickness, cv2.LINE_AA)
            if boundary.is_line:
                tail = corners.mean(0)
                tip = tail + np.multiply(forward_of(boundary), max(10, len(picture) / 25))
                ends = np.rint([tail, tip]).astype(int).tolist()
                cv2.arrowedLine(picture, *ends, _YELLOW, thickness, cv2.LINE_AA, tipLength=0.4)
            counts = (f"{direction} {self._counts[boundary.name, direction]}" for direction in boundary.directions)
            _label(picture, f"{boundary.name}: {', '.join(counts)}", *corners[0].tolist())
        return picture


def _label(picture: np.ndarray, text: str, x: int, y: int) -> None:
    """Text on black, as near to a point as the picture's edges allow."""
    (width, height), below = cv2.getTextSize(text, 0, _font_size(picture), 1)
    x, y = max(0, min(x, picture.shape[1] - width)), max(height, min(y - below, len(picture) - below))
    cv2.rectangle(picture, (x, y - height), (x + width, y + below), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), 0, _font_size(picture), _YELLOW, 1, cv2.LINE_AA)


def _font_size(image: np.ndarray) -> float:
    return max(0.35, len(image) / 1300)
