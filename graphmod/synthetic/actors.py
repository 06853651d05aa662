"""The objects of a scene: how they look and where they go."""

from dataclasses import dataclass

import cv2
import numpy as np

from graphmod.synthetic.textures import clouds, colour, texture

SPRITE = 96
"""Side of the square in which an object is drawn before it is placed."""
FEET = {"person": 92, "vehicle": 72, "animal": 84, "blob": 76}
"""The row of the sprite on which each kind stands."""


@dataclass(frozen=True)
class Actor:
    kind: str
    skin: np.ndarray
    outline: np.ndarray
    """Corners of a vehicle's or blob's body within the sprite."""
    path: np.ndarray
    """Per frame: x and y of the centre, height in pixels, tilt in degrees and the gait's phase."""
    moves: bool
    stretch: float
    """How much longer than its sprite it is: a bus or a boat."""

    def silhouette(self, index: int) -> np.ndarray:
        """The uint8 alpha of the sprite in a frame."""
        alpha = np.zeros((SPRITE, SPRITE), np.uint8)
        swing = np.sin(self.path[index, 4])
        if self.kind == "person":
            cv2.circle(alpha, (48, 11), 7, 255, -1)
            cv2.ellipse(alpha, (48, 38), (11, 22), 0, 0, 360, 255, -1)
            for side in (-1, 1):
                cv2.line(alpha, (48 + 3 * side, 54), (int(48 + side * (3 + 14 * swing)), 90), 255, 8)
                cv2.line(alpha, (48 + 8 * side, 24), (int(48 + side * (11 - 8 * swing)), 54), 255, 5)
            return alpha
        cv2.fillPoly(alpha, [self.outline], 255)
        for x in (28, 68):
            if self.kind == "vehicle":
                cv2.circle(alpha, (x, 66), 8, 255, -1)
            elif self.kind == "animal":
                cv2.line(alpha, (x, 50), (int(x + (x - 48) * 0.5 * swing), 84), 255, 4)
        return alpha

    def placement(self, index: int) -> np.ndarray:
        """The 3x3 matrix from sprite to world pixels."""
        x, y, height, tilt, _ = self.path[index]
        matrix = cv2.getRotationMatrix2D((SPRITE / 2, SPRITE / 2), tilt, height / SPRITE)
        matrix[:, 2] += (x - SPRITE / 2, y - SPRITE / 2)
        widen = np.array([[self.stretch, 0, (1 - self.stretch) * SPRITE / 2], [0, 1, 0], [0, 0, 1]])
        return np.vstack([matrix, (0, 0, 1)]) @ widen


def make_actor(rng: np.random.Generator, path: np.ndarray, moves: bool) -> Actor:
    kind = str(rng.choice(["person", "person", "vehicle", "vehicle", "animal", "blob", "blob"]))
    skin = texture(rng, (SPRITE, SPRITE), int(rng.choice([2, 10, 40, 120])), rng.uniform(0.15, 1))
    if kind in ("person", "vehicle"):  # Trousers, or a body below the windows.
        cut = rng.integers(42, 56)
        skin[cut:] += (colour(rng) - skin[cut:].mean((0, 1))).astype(np.float32) * rng.uniform(0, 1)
    skin *= 1 + rng.uniform(0, 0.25) * clouds(rng, (SPRITE, SPRITE), rng.uniform(6, 30))[..., None]
    if kind == "vehicle":
        roof, front, back = rng.integers(2, 44), rng.integers(8, 36), rng.integers(62, 90)
        outline = np.array([(4, 66), (4, 46), (front - 4, 44), (front, roof), (back, roof), (92, 46), (92, 66)])
        skin[roof + 6 : 42, front + 4 : back - 3] *= rng.uniform(0.1, 1)
        skin[rng.integers(60, 68) :] *= rng.uniform(0.1, 0.7)
    else:
        angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        waves = [rng.uniform(0, 0.5 / n) * np.cos(n * angles + rng.uniform(0, 7)) for n in range(2, 7)]
        radii = 1 + np.sum(waves, 0)
        ring = np.c_[np.cos(angles), np.sin(angles) * rng.uniform(0.3, 1)] * (radii / np.max(radii))[:, None]
        outline = SPRITE / 2 + 45 * ring
    stretch = 1 if kind == "person" else rng.choice([1, 1, rng.uniform(1.3, 3)])
    return Actor(kind, np.clip(skin, 0, 255).astype(np.uint8), outline.astype(np.int32), path, moves, stretch)


def make_path(
    rng: np.random.Generator, through: np.ndarray, when: int, height: float, pace: np.ndarray, fidget: float = 0.0
) -> np.ndarray:
    """A path that passes `through` (x, y) in frame `when` and covers `pace` pixels in each frame."""
    travelled = np.cumsum(pace) - np.cumsum(pace)[when]
    heading = rng.choice([0, np.pi, rng.uniform(0, 2 * np.pi)]) + rng.normal(0, 0.2)
    heading = heading + travelled * rng.normal(0, 0.002)
    heights = height * np.exp(np.clip(travelled * rng.normal(0, 0.002), -0.7, 0.5))
    position = np.cumsum(np.c_[np.cos(heading), np.sin(heading)] * pace[:, None], axis=0)
    sway = fidget * np.sin(np.arange(len(pace)) * rng.uniform(0.05, 0.3))
    tilt = rng.normal(0, 6) + travelled * rng.normal(0, 0.03) + sway
    return np.c_[position - position[when] + through, heights, tilt, 9 * travelled / height + rng.uniform(0, 7)]
