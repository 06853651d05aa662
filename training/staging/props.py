"""Things to paste on footage: real cut-outs, plain shapes and specks, and how they are drawn."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from graphmod.synthetic.actors import make_actor
from graphmod.synthetic.textures import colour, texture

SPECK = 7
"""A prop under this many pixels high is a speck: a distant bird, which its mask may exceed by a pixel."""


@dataclass(frozen=True)
class Prop:
    sprite: np.ndarray
    """uint8 RGBA, at about the size at which it is drawn."""
    path: np.ndarray
    """As in `Actor`: per frame x, y, height, tilt and the gait's phase, in the world's pixels."""
    moves: bool
    stride: float
    """How far its lower part swings as it goes, as a share of its width."""

    def placement(self, index: int) -> np.ndarray:
        """The 3x3 affine from sprite to world pixels."""
        (x, y, height, tilt, _), (rows, columns) = self.path[index], self.sprite.shape[:2]
        matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), tilt, height / rows)
        matrix[:, 2] += (x - columns / 2, y - rows / 2)
        return np.vstack([matrix, (0, 0, 1)])

    def pose(self, index: int) -> np.ndarray:
        """The sprite with its legs where they are in a frame."""
        if not self.stride:
            return self.sprite
        rows, columns = self.sprite.shape[:2]
        x, y = np.meshgrid(np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32))
        swing = np.float32(self.stride * np.sin(self.path[index, 4]))
        legs = np.maximum(y / rows - 0.45, 0) * np.sin(x * np.float32(2 * np.pi / columns)) * columns
        return cv2.remap(self.sprite, x + swing * legs, y + swing * np.float32(0.03 * rows), cv2.INTER_LINEAR)


def draw_sprite(rng: np.random.Generator, cutouts: list[Path], height: float, surroundings: np.ndarray) -> np.ndarray:
    """A random RGBA sprite about `height` pixels high, lit to suit an RGB picture. Some are well camouflaged."""
    kind = "shape" if height < SPECK else rng.choice(["cutout", "actor", "shape"], p=[0.7, 0.14, 0.16])
    if kind == "cutout":
        with Image.open(cutouts[rng.integers(len(cutouts))]) as image:
            sprite = np.array(image.convert("RGBA"))[:, :: rng.choice([1, -1])]
        sprite = np.rot90(sprite, int(rng.integers(4))) if rng.random() < 0.1 else sprite
    elif kind == "actor":
        actor = make_actor(rng, np.zeros((1, 5)), True)
        sprite = np.dstack([actor.skin, actor.silhouette(0)])
    else:
        sprite = _shape(rng)
    rows = max(round(height), 4)
    stretch = rng.uniform(1.5, 4) if rng.random() < 0.12 else np.exp(rng.normal(0, 0.1))  # A bus, a train or a hull.
    columns = int(np.clip(rows * sprite.shape[1] / len(sprite) * stretch, 3, 400))
    sprite = cv2.resize(np.ascontiguousarray(sprite), (columns, rows), interpolation=cv2.INTER_AREA)
    skin, usual = sprite[..., :3].astype(np.float32), surroundings[::8, ::8].mean((0, 1))
    if rng.random() < 0.08:  # Warm things in a thermal picture.
        skin = rng.uniform(150, 255) - 0.3 * np.abs(skin.mean(2, keepdims=True) - 128) + 0 * skin
    elif height >= SPECK:
        skin *= np.clip(usual.mean() / 110, 0.4, 1.2) * np.exp(rng.normal(0, 0.25))
        skin += (usual - skin) * rng.choice([0, 0, 0, 0.3, 0.6])
        skin = skin * rng.uniform(0.2, 0.5) if rng.random() < 0.1 else skin  # As dark as a shadow.
    sprite[..., :3] = skin.clip(0, 255)
    return sprite


def _shape(rng: np.random.Generator) -> np.ndarray:
    """A box, an ellipse or a polygon, plain or patterned: like nothing in particular, so only its motion tells."""
    size = 48, int(48 * np.exp(rng.uniform(-0.9, 0.7)))
    alpha, kind = np.zeros(size, np.uint8), rng.integers(3)
    if kind == 0:
        alpha[:] = 255
    elif kind == 1:
        cv2.ellipse(alpha, ((size[1] / 2, size[0] / 2), size[::-1], 0), 255, -1)
    else:
        cv2.fillConvexPoly(alpha, cv2.convexHull(rng.integers(0, size[::-1], (9, 2), np.int32)), 255)
    plain = np.broadcast_to(rng.uniform(0, 255, 3) if rng.random() < 0.4 else colour(rng), (*size, 3))
    skin = plain if rng.random() < 0.6 else texture(rng, size, 20, rng.uniform(0.2, 1))
    return np.dstack([skin.clip(0, 255).astype(np.uint8), alpha])


def placed(
    sprite: np.ndarray, matrix: np.ndarray, size: tuple[int, int]
) -> tuple[tuple[slice, slice], np.ndarray] | None:
    """The part of a frame that a sprite touches under a 3x3 affine, and the sprite warped into it."""
    rows, columns = sprite.shape[:2]
    corners = matrix[:2] @ np.array([[-1, columns, -1, columns], [-1, -1, rows, rows], [1, 1, 1, 1]])
    left, top = np.maximum(corners.min(1) - 2, 0).astype(int)
    right, bottom = np.minimum(corners.max(1) + 3, size[::-1]).astype(int)
    if left >= right or top >= bottom:
        return None
    local, extent = matrix[:2] - [[0, 0, left], [0, 0, top]], (int(right - left), int(bottom - top))
    fine = 4 if np.hypot(*matrix[:2, 0]) < 0.7 and max(extent) < 24 else 1  # A speck must fade in and out of pixels.
    padded = cv2.copyMakeBorder(sprite, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    if sprite.ndim == 3:
        padded[[0, -1], :, 3] = padded[:, [0, -1], 3] = 0
    local[:, 2] -= local[:, :2].sum(1)
    warped = cv2.warpAffine(padded, local * fine, (extent[0] * fine, extent[1] * fine), borderMode=cv2.BORDER_REPLICATE)
    return (slice(top, bottom), slice(left, right)), cv2.resize(warped, extent, interpolation=cv2.INTER_AREA)


def blend(picture: np.ndarray, paint: np.ndarray, opacity: np.ndarray) -> None:
    """Lay uint8 RGB `paint` over `picture` in place, by a float32 opacity from 0 to 1."""
    picture[:] = cv2.blendLinear(np.ascontiguousarray(paint), picture, opacity, 1 - opacity)
