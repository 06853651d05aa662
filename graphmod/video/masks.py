"""What the values of a mask image mean. Datasets store CDNet's greys, object ids, a palette or colours."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

import numpy as np

from graphmod.video.images import open_image, read_image

SHADOW, OUTSIDE, UNKNOWN, MOVING = 50, 85, 170, 255
"""CDNet's greys. `OUTSIDE` (the region of interest) and `UNKNOWN` are not scored, and `SHADOW` is static."""
_CDNET = {0, SHADOW, OUTSIDE, UNKNOWN, MOVING}
_VOID_COLOUR = (224, 224, 192)
"""How PASCAL VOC's palette, which DAVIS took over, shows the void label."""
_VOID_DEEP = (10_000, 65_535)
"""The void label among 16-bit ids: MOTS's, and the largest value."""
_LARGEST_FIRST_ID = 20
"""Ids count from 1, or are classes, of which PASCAL VOC has this many."""
_NEAR_WHITE = 240
"""A mask with patches between this and 255 has been through lossy compression."""


class Encoding(StrEnum):
    """Each value describes it to users."""

    CDNET = "255 moves; 85 and 170 are not scored"
    IDS = "object ids; 255 is not scored"
    GREYS = "each grey is an object"
    TRIMAP = "255 moves; 128 is not scored"
    LOSSY = "above 127 moves"

    @classmethod
    def of(cls, values: Collection[int]) -> "Encoding":
        """The encoding of masks that hold these `solid_values`."""
        odd = set(values) - _CDNET
        if not odd or (MOVING in values and len(odd) <= 2 and {SHADOW, OUTSIDE, UNKNOWN} & set(values)):
            return cls.CDNET
        if max(odd) >= _NEAR_WHITE and (MOVING in values or len(odd) == 1):
            return cls.LOSSY
        if min(odd) <= _LARGEST_FIRST_ID:
            return cls.IDS
        if MOVING in values and max(odd) < SHADOW:
            return cls.CDNET
        return cls.TRIMAP if MOVING in values and odd <= {127, 128} else cls.GREYS

    def decode(self, labels: np.ndarray) -> np.ndarray:
        """An image from `read_labels` as truth in CDNet's greys."""
        values = np.arange(256, dtype=np.uint8)
        table = np.where(values > (127 if self is Encoding.LOSSY else 0), MOVING, 0).astype(np.uint8)
        if self is Encoding.CDNET:
            return table[labels] if labels.max() == 1 else labels
        if self is Encoding.IDS:
            table[255] = UNKNOWN
        elif self is Encoding.TRIMAP:
            table[[127, 128]] = UNKNOWN
        return table[labels]


def solid_values(labels: np.ndarray) -> set[int]:
    """The values that fill a block of 2x2 pixels somewhere. A soft edge or a speck of noise does not."""
    corner = labels[:-1, :-1]
    solid = (corner > 0) & (corner == labels[1:, :-1]) & (corner == labels[:-1, 1:]) & (corner == labels[1:, 1:])
    return set(np.flatnonzero(np.bincount(corner[solid])).tolist())


def read_labels(path: Path) -> np.ndarray:
    """A mask as uint8 (height, width), whose meaning `Encoding` gives.

    Greys stay as they are, and any colour is 255. A palette of colours, and 16-bit ids, become 1 for an object and
    255 for void.
    """
    if path.suffix.lower() == ".png" and _has_label_palette(path):
        indices = read_image(path, indices=True)
        return np.where(indices == 255, indices, np.minimum(indices, 1))
    pixels = read_image(path)
    if pixels.ndim == 3:
        red, green, blue = pixels[..., 0], pixels[..., 1], pixels[..., 2]
        is_void = (red == _VOID_COLOUR[0]) & (green == _VOID_COLOUR[1]) & (blue == _VOID_COLOUR[2])
        pixels = np.where((red == green) & (green == blue), red, np.where(is_void, UNKNOWN, MOVING))
    elif pixels.max() > 255:
        is_ids = (pixels % 257).any() if pixels.dtype.kind in "iu" else False
        pixels = np.where(np.isin(pixels, _VOID_DEEP), 255, pixels > 0) if is_ids else pixels // 257
    if path.suffix.lower() in (".jpg", ".jpeg"):  # Lossy, so only two values can be told apart.
        pixels = (pixels > (127 if pixels.max() > 1 else 0)) * MOVING
    return pixels.astype(np.uint8, copy=False)


def _has_label_palette(path: Path) -> bool:
    """Whether the palette only makes ids visible: black for the background, and then a colour."""
    with open_image(path) as image:
        colours = image.palette.getdata()[1][:6] if image.mode == "P" and image.palette else b""
    return len(colours) == 6 and not any(colours[:3]) and len(set(colours[3:])) > 1
