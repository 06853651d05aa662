"""Procedural pictures with the statistics of real ones: edges at every scale over smooth shading."""

import cv2
import numpy as np


def clouds(rng: np.random.Generator, size: tuple[int, int], grain: float, stretch: float = 1.0) -> np.ndarray:
    """Smooth float32 noise of about unit variance, with blobs `grain` pixels high and `stretch` times as wide."""
    height, width = size
    coarse = rng.standard_normal((int(height / grain) + 3, int(width / grain / stretch) + 3), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def colour(rng: np.random.Generator) -> np.ndarray:
    """An RGB colour, more often dull than vivid."""
    return np.clip(rng.uniform(10, 240) + rng.normal(0, rng.choice([3, 8, 20, 50]), 3), 0, 255)


def texture(rng: np.random.Generator, size: tuple[int, int], shapes: int, contrast: float) -> np.ndarray:
    """A float32 RGB picture of overlapping shapes and grain. `contrast` runs from 0 (plain) to 1."""
    height, width = size
    base = colour(rng)
    picture = np.full((height, width, 3), base, np.uint8)
    radii = np.sort(np.minimum(2.0 / rng.uniform(1e-3, 1, shapes) ** 0.9, max(size) / 3))[::-1]
    for radius in radii:
        ink = (base + contrast * (colour(rng) - base)).tolist()
        centre = rng.uniform(0, (width, height))
        extent = (2 * radius, 2 * radius * rng.choice([0.08, 0.5, 1.0]) + 1)
        angle = rng.choice([0, 90, rng.uniform(0, 180)])
        shape = (tuple(centre), extent, float(angle))
        if rng.random() < 0.5:
            cv2.ellipse(picture, shape, ink, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), ink, cv2.LINE_AA)
    if rng.random() < 0.3:  # Built things repeat: windows, fences, road markings.
        ink, step = (base + contrast * (colour(rng) - base)).tolist(), rng.uniform(8, 45, 2)
        extent, angle = tuple(step * rng.uniform(0.05, 0.7, 2) * rng.choice([1, 1, 4], 2)), rng.normal(0, 12)
        corner = rng.uniform(0, 0.6, 2) * (width, height)
        for column, row in np.ndindex(rng.integers(3, 20), rng.integers(1, 6)):
            shape = (tuple(corner + step * (column, row + column * angle / 100)), extent, angle)
            cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), ink, cv2.LINE_AA)
    grain = sum(clouds(rng, size, scale) * rng.uniform(0, 14) for scale in (1.5, 4, 12, 40))
    return picture + np.asarray(grain * contrast, np.float32)[..., None]


def region(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """A float32 mask in 0..1 over a large part of a picture: below a horizon, or in patches."""
    if rng.random() < 0.5:
        depth = np.linspace(0, 1, size[0], dtype=np.float32)[:, None] - rng.uniform(0.1, 0.6)
        return np.clip(40 * depth + 0.5 * clouds(rng, size, 60), 0, 1).astype(np.float32)
    return np.clip(6 * (clouds(rng, size, size[0] / 4) - rng.uniform(-0.3, 0.8)), 0, 1).astype(np.float32)


def landscape(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """A backdrop of up to three kinds of ground, from bare to cluttered."""

    def ground() -> np.ndarray:
        return texture(rng, size, int(rng.choice([5, 150, 900])), float(rng.choice([0.12, 0.4, 0.7, 1.0])))

    picture = ground()
    for _ in range(rng.integers(0, 3)):
        picture += region(rng, size)[..., None] * (ground() - picture)
    return picture
