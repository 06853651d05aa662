"""A seeded scene that renders any of its frames, with exact truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from graphmod.synthetic.actors import SPRITE, Actor, make_actor, make_path
from graphmod.synthetic.nuisance import Nuisance
from graphmod.synthetic.textures import landscape
from graphmod.video.frames import Size, Timeline, as_rgb
from graphmod.video.truth import MOVING

EFFECTS = {
    "pan": 0.2,
    "zoom": 0.2,
    "shake": 0.2,
    "follow": 0.2,
    "sway": 0.3,
    "ripples": 0.3,
    "rain": 0.06,
    "snow": 0.1,
    "shadows": 0.6,
    "light": 0.2,
    "night": 0.12,
    "grey": 0.3,
    "caption": 0.12,
    "low-rate": 0.1,
    "tiny": 0.2,
    "large": 0.3,
    "stop": 0.3,
    "leave": 0.2,
    "slow": 0.2,
    "crowd": 0.12,
    "wakes": 0.08,
    "parallax": 0.3,
    "fog": 0.15,
    "glare": 0.25,
    "cover": 0.04,
    "empty": 0.04,
}
"""Everything a scene can hold, and how often a hard random scene holds it."""


@dataclass(frozen=True)
class Scene:
    """Serves as a video's frames. An object is moving, in every frame, if it moves at any time."""

    seed: int
    effects: tuple[str, ...] = ()
    count: int = 60
    size: tuple[int, int] = (180, 240)

    @classmethod
    def random(cls, seed: int, count: int = 60, size: tuple[int, int] = (180, 240)) -> "Scene":
        rng = np.random.default_rng([seed, 0])
        hard = rng.choice([0.35, 0.7, 1.1])
        shares = {name: share * hard for name, share in EFFECTS.items()} | {"shadows": EFFECTS["shadows"]}
        return cls(seed, tuple(name for name, share in shares.items() if rng.random() < share), count, size)

    def sources(self) -> list[object]:
        return [self.seed, self.effects, self.count, self.size]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        return Timeline(self.count, self.size)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        return (as_rgb(self.render(index)[0], size) for index in indices)

    def render(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame and its uint8 instance map: 0 for the backdrop, otherwise one more than an index in `actors`."""
        world = self._world
        picture = world.nuisance.backdrop(world.ground, world.views[index], index)
        owners = np.zeros(self.size, np.uint8)
        to_frame = np.linalg.inv(world.views[index])
        for number, actor in enumerate(world.actors, 1):
            matrix = to_frame @ actor.placement(index)
            if (np.abs(matrix[:2, 2]) > np.array(self.size[::-1]) + 3 * actor.path[index, 2] + 100).any():
                continue
            silhouette = actor.silhouette(index)
            if actor.moves and "wakes" in self.effects:
                world.nuisance.wake(picture, to_frame, actor.path[: index + 1])
            for cast, depth, softness in world.nuisance.shadows(actor.kind):
                if shadow := self._place(matrix @ cast, cv2.blur(silhouette, (softness, softness))):
                    window, (shade,) = shadow
                    picture[window] *= 1 - shade[..., None] * (depth / 255)
            if placed := self._place(matrix, silhouette, actor.skin):
                window, (alpha, skin) = placed
                picture[window] += alpha[..., None] / 255 * (skin - picture[window])
                owners[window][alpha > 127] = number
        drift = (world.views[index] - world.views[max(index - 1, 0)])[:2] @ (self.size[1] / 2, self.size[0] / 2, 1)
        return world.nuisance.capture(picture, index, drift), owners

    def moving(self, owners: np.ndarray) -> np.ndarray:
        """The truth levels of an instance map."""
        return np.array([0, *(MOVING * actor.moves for actor in self.actors)], np.uint8)[owners]

    @property
    def actors(self) -> list[Actor]:
        return self._world.actors

    def _place(self, matrix: np.ndarray, *layers: np.ndarray) -> tuple[tuple[slice, slice], list[np.ndarray]] | None:
        """Warp sprite layers into the part of the frame that they touch."""
        corners = matrix[:2] @ np.array([[0, SPRITE, 0, SPRITE], [0, 0, SPRITE, SPRITE], [1, 1, 1, 1]])
        left, top = np.maximum(corners.min(1), 0).astype(int)
        right, bottom = np.minimum(corners.max(1) + 1, self.size[::-1]).astype(int)
        if left >= right or top >= bottom:
            return None
        local = matrix[:2] - [[0, 0, left], [0, 0, top]]
        blur = (max(1, int(1 / np.hypot(*matrix[:2, 0]))) | 1,) * 2  # Small sprites would alias.
        warped = [cv2.warpAffine(cv2.blur(layer, blur), local, (right - left, bottom - top)) for layer in layers]
        return (slice(top, bottom), slice(left, right)), [layer.astype(np.float32) for layer in warped]

    @cached_property
    def _world(self) -> "_World":
        return _World(self)


class _World:
    """The ground, the camera's path and the cast, all drawn from the scene's seed."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.rng = scene, np.random.default_rng([scene.seed, 1])
        height, width = scene.size
        self.tempo = self.rng.uniform(4, 10) if "low-rate" in scene.effects else 1.0
        self.ground = landscape(self.rng, (2 * height, 2 * width))
        if "glare" in scene.effects:
            self.ground = np.clip((self.ground - self.ground.mean()) * self.rng.uniform(1.5, 3) + 128, 5, 255)
        self.nuisance = Nuisance(self.rng, scene.effects, scene.size, scene.count, self.tempo, self.ground)
        self.views = self._camera()
        cast = int(self.rng.integers(1, 6)) * (4 if "crowd" in scene.effects else 1) * max(1, scene.count // 150)
        movers = [self._mover(number) for number in range(0 if "empty" in scene.effects else min(cast, 200))]
        if movers and "follow" in scene.effects:
            lead = movers[0].path[:, :2]
            self.views[:, :2, 2] += (lead - lead[scene.count // 2]) * (
                1 - self.rng.uniform(0, min(0.15, 40 / np.ptp(lead, axis=0).max()))
            )
        parked = [self._actor(np.zeros(scene.count), self._height(), None) for _ in range(self.rng.integers(1, 10))]
        self.actors = parked + movers
        if "cover" in scene.effects:  # Things close to the lens that swing across most of the picture.
            for _ in range(self.rng.integers(3, 9)):
                swing = np.cos(np.arange(scene.count) * self.rng.uniform(0.05, 0.3) + self.rng.uniform(0, 7))
                pace = swing * self.rng.uniform(3, 20)
                self.actors.append(self._actor(pace, height * self.rng.uniform(0.5, 1.3), scene.count // 2))

    def _camera(self) -> np.ndarray:
        """Per frame, the 3x3 matrix from frame to world pixels."""
        rng, effects, (height, width) = self.rng, self.scene.effects, self.scene.size
        time = np.arange(self.scene.count) - self.scene.count / 2
        shift, scale, angle = np.zeros((len(time), 2)), np.ones(len(time)), np.zeros(len(time))
        if "pan" in effects:
            shift += time[:, None] * rng.normal(0, (1.5, 0.4)) * rng.choice([0.3, 1, 4])
        if "zoom" in effects:
            scale = np.exp(rng.uniform(0.1, 0.7) * np.sin(time * rng.uniform(0.005, 0.04) + rng.uniform(0, 7)))
        if "shake" in effects:
            wobble = sum(np.sin(time[:, None] * rng.uniform(0.1, 2.5, 3) + rng.uniform(0, 7, 3)) for _ in range(3))
            wobble = np.asarray(wobble) * np.exp(rng.uniform(-1.5, 1.8))
            shift, angle = shift + wobble[:, :2], wobble[:, 2] * 0.1
        views = np.tile(np.eye(3), (len(time), 1, 1))
        for view, offset, factor, degrees in zip(views, shift, scale, angle, strict=True):
            view[:2] = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, factor)
            view[:2, 2] += offset + np.array([width / 2, height / 2])
        return views

    def _height(self) -> float:
        effects = self.scene.effects
        low, high = (0.035, 0.12) if "tiny" in effects else (0.3, 1.1) if "large" in effects else (0.1, 0.5)
        return float(self.scene.size[0] * np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def _mover(self, number: int) -> Actor:
        rng, effects, count = self.rng, self.scene.effects, self.scene.count
        height = self._height()
        pace = np.full(count, self.tempo * np.exp(rng.uniform(-1.2, 1.4)) * (height / 40) ** 0.5)
        if "slow" in effects:
            pace = np.maximum(pace / 4, 5 / count)
        when, time = int(rng.integers(count)), np.arange(count)
        if number == 0 and "follow" in effects:
            when, pace = count // 2, pace * rng.choice([1, 3])
        elif "stop" in effects and number % 2 == 0:
            when = int(count * rng.uniform(0.3, 0.7))
            pace *= 2 * ((time < when) | (time > when + count * rng.uniform(0.3, 0.8)))
        elif "leave" in effects and number % 3 < 2:
            when = int(count * rng.uniform(0.2, 0.7))
            pace *= 2 * (time > when)
        return self._actor(pace, height, when)

    def _actor(self, pace: np.ndarray, height: float, when: int | None) -> Actor:
        """An actor that is in view in frame `when`, or one that is parked somewhere if that is None."""
        rng, moves = self.rng, when is not None
        when = int(rng.integers(self.scene.count)) if when is None else when
        spot = self.views[when] @ (*(rng.uniform(0.15, 0.85, 2) * self.scene.size[::-1]), 1)
        fidget = rng.choice([0, 1.5]) if moves else 0
        return make_actor(rng, make_path(rng, spot[:2], when, height, pace, fidget), moves)


@dataclass(frozen=True)
class SceneTruth:
    """Serves as the truth of a scene."""

    scene: Scene

    def sources(self) -> list[object]:
        return self.scene.sources()

    def covers(self, number: int) -> bool:
        return True

    def read(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray | None]:
        return (self.scene.moving(self.scene.render(number - 1)[1]) for number in numbers)
