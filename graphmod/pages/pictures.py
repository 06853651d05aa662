"""Pictures that go inside a page."""

import base64

import cv2
import numpy as np

from graphmod.video.truth import MOVING, scored

FOUND, FALSE, MISSED = (0, 190, 140), (255, 90, 40), (70, 130, 255)


def tint(frame: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int], strength: float = 0.6) -> np.ndarray:
    """A copy of an RGB frame with a colour laid over a boolean mask."""
    matrix = np.c_[np.eye(3) * (1 - strength), np.multiply(colour, strength)]
    return cv2.copyTo(cv2.transform(frame, matrix), mask.view(np.uint8), frame.copy())


def outlined(frame: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int], thickness: int) -> np.ndarray:
    """A copy of an RGB frame with a boolean mask lightly tinted and outlined."""
    picture = tint(frame, mask, colour, 0.35)
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(picture, contours, -1, colour, thickness)


def errors(frame: np.ndarray, said: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The frame in grey with found, false and missed pixels coloured."""
    picture, moving = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB), levels == MOVING
    for mask, colour in ((said & moving, FOUND), (said & ~moving & scored(levels), FALSE), (~said & moving, MISSED)):
        picture = tint(picture, mask, colour, 0.75)
    return picture


def jpeg(picture: np.ndarray, width: int) -> bytes:
    """An RGB or grey picture as a JPEG of at most this width."""
    if picture.shape[1] > width:
        size = width, max(1, picture.shape[0] * width // picture.shape[1])
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


def data_uri(data: bytes, kind: str = "image/jpeg") -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
