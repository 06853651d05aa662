"""False leads: changes of light, weather, captions and the camera's own faults. None is a moving object."""

import cv2
import numpy as np

from graphmod.synthetic.textures import clouds
from training.staging.props import blend

SHARES = {"gain": 0.3, "patch": 0.16, "lamp": 0.1, "weather": 0.12, "caption": 0.22, "grey": 0.18, "dim": 0.12}
"""How often a clip has each."""


class Leads:
    def __init__(self, rng: np.random.Generator, size: tuple[int, int], count: int, gentle: bool) -> None:
        """A `gentle` camera adds little noise and no blur, which would wipe out a faint speck."""
        self.size, self.seed = size, int(rng.integers(1 << 31))
        self.chosen = {name for name, share in SHARES.items() if rng.random() < share}
        self.gain = np.exp(rng.normal(0, 0.2) * _schedule(rng, count)) if "gain" in self.chosen else np.ones(count)
        self.lights = [_light(rng, size, count, kind) for kind in ("patch", "lamp") if kind in self.chosen]
        self.drops, self.fall = rng.random((int(np.exp(rng.uniform(3, 6.2))), 3)), rng.normal((0, 6), (3, 2))
        self.streak, self.reshuffled = rng.choice([0.1, 1, 2.5]), rng.random() < 0.5
        self.captions = [_Caption(rng, size) for _ in range(rng.integers(1, 3) * ("caption" in self.chosen))]
        self.mixer = _mixer(rng, "grey" in self.chosen)
        ramp = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.22))
        ramp = 1 - ramp if "grey" in self.chosen and rng.random() < 0.12 else ramp  # Thermal cameras do either.
        span = rng.uniform(60, 150) if "dim" in self.chosen else rng.uniform(215, 290)
        self.curve = (ramp * span + rng.uniform(0, max(1, 255 - span)) * rng.random()).clip(0, 255).astype(np.uint8)
        noise = rng.choice([0, 0, 1, 2, rng.uniform(2, 8)][: 3 if gentle else 5])
        self.noise = (rng.standard_normal((size[0] + 64, size[1] + 64, 1), np.float32) * noise).astype(np.int16)
        self.noise = self.noise.repeat(3, 2)
        self.softness, self.quality = rng.choice([0, 0, 0.5, rng.uniform(0.5, 1.3)]), int(rng.uniform(35, 140))
        if gentle:
            self.softness, self.quality = 0, self.quality + 50

    def relight(self, picture: np.ndarray, index: int) -> np.ndarray:
        """A uint8 RGB picture under this frame's patches of sun or shade, and lamps."""
        for factor, glow, strengths, drift in self.lights:
            if strength := strengths[index]:
                shift = np.array([[1, 0, drift[0] * index], [0, 1, drift[1] * index]])
                lit = cv2.warpAffine(factor, shift, self.size[::-1], borderMode=cv2.BORDER_REFLECT)
                picture = cv2.multiply(picture, 1 + np.float32(strength) * lit, dtype=cv2.CV_8U)
                picture = cv2.addWeighted(picture, 1, glow, strength, 0)
        return picture

    def capture(self, picture: np.ndarray, index: int) -> np.ndarray:
        """The frame that this camera makes of a uint8 RGB picture."""
        rng = np.random.default_rng([self.seed, index])
        if "weather" in self.chosen:
            blend(picture, np.full_like(picture, 230), self._weather(rng, index))
        picture = cv2.LUT(cv2.transform(picture, self.mixer * self.gain[index]), self.curve)
        if self.softness:
            picture = cv2.GaussianBlur(picture, (5, 5), self.softness)
        top, left = rng.integers(64, size=2)
        picture = cv2.add(picture, self.noise[top : top + self.size[0], left : left + self.size[1]], dtype=cv2.CV_8U)
        for caption in self.captions:
            caption.draw(picture, index)
        if self.quality > 95:
            return picture
        return cv2.imdecode(cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, self.quality))[1], 1)

    def _weather(self, rng: np.random.Generator, index: int) -> np.ndarray:
        """The opacity of rain or snow. Fast drops are never seen twice."""
        layer, drops = np.zeros(self.size, np.uint8), rng.random(self.drops.shape) if self.reshuffled else self.drops
        steps = self.fall * (0.4 + drops[:, 2:]) * (1 + self.streak)
        starts = (drops[:, :2] * self.size[::-1] + steps * index) % self.size[::-1]
        lines = np.stack([starts, starts + steps * self.streak / 2], 1).astype(np.int32)
        cv2.polylines(layer, lines[drops[:, 2] < 0.85], False, 90 + self.seed % 120, 1, cv2.LINE_AA)
        cv2.polylines(layer, lines[drops[:, 2] >= 0.85], False, 130 + self.seed % 120, 1 + self.seed % 3, cv2.LINE_AA)
        return layer * np.float32(1 / 255)


def _schedule(rng: np.random.Generator, count: int) -> np.ndarray:
    """A strength from 0 to 1 in each frame: switched at once, ramped, on for a while, or blinking."""
    time, (on, off) = np.arange(count), np.sort(rng.uniform(0.05, 1.3, 2)) * count
    ramp = rng.choice([1, 1, 5, 30])
    strength = np.clip(np.minimum(time - min(on, 0.8 * count), off + 5 - time) / ramp, 0, 1)
    if rng.random() < 0.2:
        strength = np.clip(0.5 + rng.choice([0.5, 9]) * np.sin(time * rng.uniform(0.05, 0.8)), 0, 1)
    return strength if rng.random() < 0.7 else 1 - strength


def _light(rng: np.random.Generator, size: tuple[int, int], count: int, kind: str) -> tuple[np.ndarray, ...]:
    """What a light multiplies by (less 1) and adds, its strength in each frame, and its drift in pixels a frame."""
    shape, glow, centre = np.zeros(size, np.float32), np.zeros((*size, 3), np.uint8), rng.random(2) * size[::-1]
    extent, form = np.exp(rng.uniform(3, 5.5)) * rng.uniform(0.5, 1.5, 2), rng.integers(3)
    box = tuple(centre), tuple(extent), rng.choice([0, rng.uniform(0, 180)])
    if kind == "lamp" or form == 0:
        cv2.ellipse(shape, box, 1, -1)
    elif form == 1:
        cv2.fillConvexPoly(shape, cv2.boxPoints(box).astype(np.int32), 1)
    else:
        shape = np.clip(5 * (clouds(rng, size, rng.uniform(15, 90), 2) - 0.5), 0, 1)
    softness = int(rng.choice([1, 5, 15, 41])) if kind == "patch" else 41
    shape, tint = cv2.blur(shape, (softness, softness))[..., None], 1 + rng.uniform(0, 0.2) * np.array([1, 0, -1])
    factor = rng.uniform(0.15, 1.2) if kind == "lamp" or rng.random() < 0.75 else rng.uniform(-0.55, -0.2)
    if factor > 0 and rng.random() < 0.35:
        glow = (shape * tint * rng.uniform(15, 70)).astype(np.uint8)
        factor *= rng.choice([0, 0.5])
    if kind == "lamp" and rng.random() < 0.7:
        cv2.circle(glow, centre.astype(int).tolist(), int(rng.integers(2, 12)), rng.uniform(150, 255, 3).tolist(), -1)
        glow = cv2.blur(glow, (3, 3))
    drift = rng.normal(0, 0.4, 2) * (kind == "patch" and rng.random() < 0.3)
    return (shape * tint * factor).astype(np.float32), glow, _schedule(rng, count), drift


class _Caption:
    """A burnt-in clock, or a watermark that never changes."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, int]) -> None:
        row = rng.choice([rng.uniform(0.05, 0.15), rng.uniform(0.88, 0.99), rng.uniform(0.1, 0.9)], p=[0.4, 0.4, 0.2])
        self.origin = int(rng.uniform(0, 0.7) * size[1]), int(row * size[0])
        self.font, self.scale, self.bold = int(rng.integers(5)), np.exp(rng.uniform(-1.2, 0)), int(rng.integers(1, 3))
        self.ink = [(255,) * 3, (255,) * 3, (0,) * 3, rng.uniform(0, 255, 3).tolist()][rng.integers(4)]
        self.backing, self.start = rng.choice(["none", "outline", "box"]), rng.uniform(0, 86_400)
        self.pace = rng.choice([0, 0, 1 / 25, 1 / 10, 0.5])
        self.fraction, self.words = (
            rng.random() < 0.25,
            "".join(rng.choice(list("ACEMRTaeknoy 0127-"), rng.integers(9))),
        )

    def draw(self, picture: np.ndarray, index: int) -> None:
        minutes, seconds = divmod(self.start + index * self.pace, 60)
        clock = f" {minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:05.2f}"[: 12 if self.fraction else 9]
        text, (x, y) = self.words + (clock if self.pace else "TV"), self.origin
        opposite = [255 - level for level in self.ink]
        if self.backing == "box":
            (width, height), _ = cv2.getTextSize("0" * len(text), self.font, self.scale, self.bold)
            cv2.rectangle(picture, (x - 2, y - height - 3), (x + width + 2, y + 4), opposite, -1)
        elif self.backing == "outline":
            cv2.putText(picture, text, (x + 1, y + 1), self.font, self.scale, opposite, self.bold, cv2.LINE_AA)
        cv2.putText(picture, text, self.origin, self.font, self.scale, self.ink, self.bold, cv2.LINE_AA)


def _mixer(rng: np.random.Generator, grey: bool) -> np.ndarray:
    """A 3x3 colour matrix: grey, or another saturation and white balance, now and then with channels swapped."""
    mean = np.tile(rng.dirichlet((6, 12, 3)), (3, 1))
    if grey:
        return mean
    channels = np.eye(3)[rng.permutation(3)] if rng.random() < 0.2 else np.eye(3)
    return (mean + rng.uniform(0.5, 1.4) * (channels - mean)) * rng.uniform(0.9, 1.1, (3, 1))
