"""Everything in a scene that changes pixels without being a moving object."""

import cv2
import numpy as np

from graphmod.synthetic.actors import FEET
from graphmod.synthetic.textures import clouds, colour, region


class Nuisance:
    """Wind, water, weather, light and the camera's own faults. Wind and water are painted onto `ground`."""

    def __init__(
        self,
        rng: np.random.Generator,
        effects: tuple[str, ...],
        size: tuple[int, int],
        count: int,
        tempo: float,
        ground: np.ndarray,
    ) -> None:
        self.effects, self.size, self.tempo = effects, size, tempo
        self.seed = int(rng.integers(1 << 31))
        world = ground.shape[:2]
        self.grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size[::-1])))
        if "sway" in effects:
            leaves = region(rng, world)
            foliage = colour(rng) * 0.7 + (clouds(rng, world, rng.uniform(2, 6)) * rng.uniform(10, 45))[..., None]
            ground += leaves[..., None] * (foliage.astype(np.float32) - ground)
            gusts = np.dstack([clouds(rng, world, rng.uniform(10, 60)) for _ in range(4)])
            self.wind = gusts * cv2.blur(leaves, (9, 9))[..., None] * np.float32(rng.uniform(0.4, 3.5))
            self.wind_rate = rng.uniform(0.08, 0.6, 2)
        if "ripples" in effects:
            water = region(rng, world)
            ground += water[..., None] * (colour(rng).astype(np.float32) - ground) * np.float32(rng.uniform(0.7, 1))
            grain, stretch = np.exp(rng.uniform(0.4, 2.5)), rng.uniform(1.5, 6)
            self.waves = np.dstack([clouds(rng, world, grain * scale, stretch) for scale in (1, 1, 2.5)])
            self.water = water * np.float32(rng.uniform(4, 30))
            self.current, self.wave_rate = rng.normal(0, (0.8, 0.3)), rng.uniform(0.05, 0.9)
            self.surf = np.maximum(clouds(rng, world, rng.uniform(8, 25), 8) - 0.9, 0) * rng.choice([0, 0, 6])
            self.surf *= 1 + 0.5 * clouds(rng, world, 2.5, 2)
            self.glint = np.float32(rng.choice([0, 0, 6]))
        self.depth = (self.grid[..., 1] / size[0] - 0.5 + 0.2 * clouds(rng, size, size[0] / 2)) * rng.uniform(0, 0.5)
        lean, length = rng.normal(0, 0.7), rng.choice([-0.4, 0.3, 0.8]) * rng.uniform(0.4, 1.3)
        self.sun, self.shade = (lean, length), rng.uniform(0.1, 0.7) * rng.uniform(0.9, 1, 3) * (1, 0.97, 0.93)
        self.penumbra, self.underside = int(rng.choice([2, 4, 12])), (rng.normal(0, 6), rng.uniform(2, 9))
        self.haze = np.float32(rng.uniform(0.4, 0.8) if "fog" in effects else 0)
        self.gain = 1 + rng.choice([0, 0.02, 0.12]) * np.sin(np.arange(count) * rng.uniform(0.02, 0.3))
        self.switch = int(count * rng.uniform(0.2, 0.8)) if "light" in effects else count
        self.lamp = np.exp(rng.choice([-1, 1]) * rng.uniform(0.15, 0.5) + 0.12 * clouds(rng, size, size[0] / 2))
        self.flakes, self.fall = rng.random((int(rng.uniform(30, 400)), 3)), rng.normal((0, 6), (3, 2))
        self.noise = rng.uniform(4, 10) if "night" in effects else rng.uniform(0.3, 3) * (1 - self.haze)
        self.softness, self.quality = rng.uniform(0.3, 1.0), int(rng.uniform(45, 98))
        self.balance, self.drift_rate = rng.normal(0, rng.choice([0, 0.02]), 3), np.exp(rng.uniform(-5, -2))
        self.patches = np.dstack([clouds(rng, size, rng.uniform(15, 90)) for _ in range(2)]) * rng.choice(
            [0, 0.02, 0.07]
        )
        self.shutter = rng.choice([0, 0.25])
        self.caption = tuple((rng.uniform((0, 0.08), (0.5, 0.98)) * size[::-1]).astype(int).tolist())

    def backdrop(self, ground: np.ndarray, view: np.ndarray, index: int) -> np.ndarray:
        """The float32 picture of the ground through `view`, with wind and water at this moment."""

        def sample(image: np.ndarray, at: np.ndarray) -> np.ndarray:
            return cv2.remap(image, at.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

        time = index * self.tempo
        where = cv2.transform(self.grid, view[:2])
        if "parallax" in self.effects:  # Near ground slides past faster than far ground.
            slide = np.clip(where[self.size[0] // 2, self.size[1] // 2] - self.size[::-1], -150, 150)
            where = where + self.depth[..., None] * slide.astype(np.float32)
        if "sway" in self.effects:
            wind, (first, second) = sample(self.wind, where), np.sin(time * self.wind_rate + (0, 1)).tolist()
            where = where + wind[..., :2] * first + wind[..., 2:] * second
        picture = sample(ground, where)
        if "ripples" in self.effects:
            phase = time * self.wave_rate
            mix = np.array([np.sin(phase), np.cos(phase), 0.6 * np.sin(0.37 * phase)], np.float32)
            swell = sample(self.waves, where + time * self.current) @ mix
            swell += sample(self.surf, where + time * self.current[::-1])
            picture += ((swell + self.glint * np.maximum(swell - 1.7, 0)) * sample(self.water, where))[..., None]
        return picture

    def shadows(self, kind: str) -> list[tuple[np.ndarray, np.ndarray, int]]:
        """An object's shadows: a 3x3 matrix within the sprite, the share of each colour lost, and the blur."""
        if "shadows" not in self.effects:
            return []
        (lean, length), foot = self.sun, FEET[kind]
        cast = np.array([[1, lean, -lean * foot], [0, length, foot * (1 - length)], [0, 0, 1]])
        below = np.array([[1, 0, self.underside[0]], [0, 0.6, 0.4 * foot + self.underside[1]], [0, 0, 1]])
        if kind == "vehicle" and self.seed % 2:  # No light at all gets under a car.
            return [(below, self.shade**0.3, 4)]
        wall = np.array([[1.1, 0, 3 * self.underside[0]], [0, 1, 0], [0, 0, 1]])
        return [(cast, self.shade, self.penumbra), *[(wall, self.shade * 0.4, 15)] * (self.seed % 5 == 0)]

    def wake(self, picture: np.ndarray, to_frame: np.ndarray, path: np.ndarray) -> None:
        """Paint the foam or dust that trails an object along `path`."""
        height, layer = path[-1, 2], np.zeros(self.size, np.uint8)
        trail = cv2.transform(path[None, -80:, :2] + (0, 0.22 * height), to_frame[:2]).astype(np.int32)
        cv2.polylines(layer, trail, False, 255, int(np.clip(height / 6, 2, 12)))
        if layer.any():
            foam = np.clip(0.5 + 0.4 * clouds(np.random.default_rng([self.seed, len(path)]), self.size, 2, 3), 0, 1)
            picture += (cv2.blur(layer, (5, 5)) * foam / 255)[..., None] * (240 - picture)

    def capture(self, picture: np.ndarray, index: int, drift: np.ndarray) -> np.ndarray:
        """The uint8 frame that a camera makes of a picture while it moves by `drift` pixels a frame."""
        rng = np.random.default_rng([self.seed, index])
        if "rain" in self.effects or "snow" in self.effects:
            picture += self._weather(index)[..., None] * (235 - picture)
        if self.haze:
            picture += self.haze * (150 - picture)
        picture *= np.float32(self.gain[index] * (0.45 if "night" in self.effects else 1))
        turn = np.array([np.sin(index * self.drift_rate), np.cos(index * self.drift_rate)])  # Clouds pass.
        picture *= (1 + self.patches @ turn).astype(np.float32)[..., None] * (1 + self.balance * turn[0]).astype(
            np.float32
        )
        if index >= self.switch:
            picture *= self.lamp[..., None].astype(np.float32)
        smear = np.hypot(self.softness, np.minimum(np.abs(drift) * self.shutter, 2))
        picture = cv2.GaussianBlur(picture, (7, 7), smear[0], sigmaY=smear[1])
        picture += rng.standard_normal((*self.size, 1), np.float32) * np.float32(self.noise)
        frame = np.clip(picture, 0, 255).astype(np.uint8)
        if "caption" in self.effects:
            cv2.putText(frame, f"CAM {self.seed % 97} 12:{index // 25:02}", self.caption, 0, 0.45, (250,) * 3, 1)
        if "grey" in self.effects:
            frame = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return cv2.imdecode(cv2.imencode(".jpg", frame, (cv2.IMWRITE_JPEG_QUALITY, self.quality))[1], cv2.IMREAD_COLOR)

    def _weather(self, index: int) -> np.ndarray:
        """The float32 opacity of rain streaks or snow flakes."""
        layer, extent = np.zeros(self.size, np.uint8), np.array(self.size[::-1])
        rain = "rain" in self.effects
        for x, y, near in self.flakes:
            step = self.fall * (0.4 + near) * (3 if rain else 1)
            start = ((x, y) * extent + step * index * self.tempo) % extent
            ends = start.astype(int).tolist(), (start + step * (0.5 if rain else 0.15)).astype(int).tolist()
            cv2.line(layer, *ends, int(60 + near * (60 if rain else 160)), 1 if rain else 1 + int(3 * near**4))
        return layer.astype(np.float32) / 255
