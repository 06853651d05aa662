"""A seeded clip that films some footage anew, with props and false leads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from graphmod.synthetic.actors import make_path
from graphmod.synthetic.scene import Scene
from graphmod.synthetic.textures import clouds
from graphmod.video.truth import MOVING, UNKNOWN
from training.footage import Footage
from training.staging.leads import Leads
from training.staging.props import SPECK, Prop, blend, draw_sprite, placed

SIZE = (224, 320)
"""Height and width: near the working size, and a multiple of the encoder's strides."""
MIX = {
    "davis": 0.18,
    "fbms": 0.05,
    "fixed": 0.1,
    "ucsd": 0.04,
    "drone": 0.09,
    "nuisance": 0.22,
    "still": 0.27,
    "generated": 0.05,
}
"""How often a clip starts from each kind of footage. A still is one frame of any, in which nothing moves any more."""
_STILLS = {"unlabelled": 8.0, "fixed": 2, "davis": 4, "fbms": 2, "nuisance": 3, "drone": 1}
"""Where stills come from. Streets and rooms are scarce among the labelled videos."""
_WITH_PROPS = {"nuisance": 0.65, "still": 0.9, "fixed": 0.5, "drone": 0.25, "generated": 0.0}
_FOLLOWED = {"still": 0.3, "nuisance": 0.2}
"""How often a clip has moving props, and how often the camera follows one."""
_HANDHELD = ("davis", "fbms", "ucsd")
"""Their own camera may move, so mirroring them at the edges would make motion that no camera sees."""


@dataclass(frozen=True, eq=False)
class Stock:
    """What clips are staged from."""

    footage: Sequence[Footage]
    cutouts: list[Path]

    def draw_kind(self, rng: np.random.Generator, shares: dict[str, float]) -> str:
        """One of the kinds that this stock can give."""
        known = {"still", "generated", *(one.kind for one in self.footage)}
        weights = np.array([share * (kind in known) for kind, share in shares.items()])
        return str(rng.choice(list(shares), p=weights / weights.sum()))

    def draw(self, rng: np.random.Generator, kind: str) -> Footage:
        kind = self.draw_kind(rng, _STILLS) if kind in ("still", "generated") else kind
        chosen = [one for one in self.footage if one.kind == kind]
        weights = np.array([min(len(one.truth), 20) + 1 for one in chosen])
        return chosen[rng.choice(len(chosen), p=weights / weights.sum())]


class StagedClip:
    """The world's pixels are the frame's when the camera is at rest."""

    def __init__(self, stock: Stock, seed: int, kind: str | None = None, longest: int = 400) -> None:
        self.rng = rng = np.random.default_rng([seed, 7])
        self.kind = kind or stock.draw_kind(rng, MIX)
        self.footage = stock.draw(rng, self.kind)
        self.count = min(longest, int(rng.choice([30, 60, 120, 400], p=[0.15, 0.3, 0.35, 0.2])))
        self._scene = Scene.random(3_000_000 + seed, self.count, SIZE) if self.kind == "generated" else None
        self.sources, self.rate = self._timing()
        self.count = len(self.sources)
        self._to_source = self._framing()
        self._ground = self._ground_motion()
        self.views = self._camera()
        self.props = self._cast(stock.cutouts)
        self._sun = rng.normal(0, 0.7), rng.choice([-0.4, 0.25, 0.7]) * rng.uniform(0.4, 1.3)
        self._shade = rng.uniform(0.15, 0.65) * (rng.random() < 0.6)
        heights = (prop.path[:, 2].max() for prop in self.props)
        self._leads = Leads(rng, SIZE, self.count, gentle=self.kind == "drone" or min(heights, default=SPECK) < SPECK)
        self._grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SIZE[::-1])))

    @property
    def labelled(self) -> list[int]:
        """The frames that have truth."""
        exact = self.kind in ("still", "generated")
        return [at for at, source in enumerate(self.sources) if exact or source in self.footage.truth]

    def render(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 RGB frame, and who owns each pixel: 0, a moving prop from 1, or the footage's MOVING or UNKNOWN."""
        if self._scene:
            frame, owners = self._scene.render(index)
            return frame, owners * (self._scene.moving(owners) > 0)
        source, where = self.sources[index], self._where(index)
        picture = cv2.remap(self.footage.frames[source], where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        owners = np.zeros(SIZE, np.uint8)
        if self.kind != "still" and source in self.footage.truth:
            owners = cv2.remap(
                self.footage.truth[source], where, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
            )
        picture = self._leads.relight(picture, index)
        for number, prop in enumerate(self.props, 1):
            self._paste(prop, index, picture, owners, number * prop.moves)
        return self._leads.capture(picture, index), owners

    def _timing(self) -> tuple[list[int], float]:
        """Which of the footage's frames each frame shows, and the rate that the clip claims."""
        rng, footage = self.rng, self.footage
        total, known = len(footage.frames), list(footage.truth) or range(len(footage.frames))
        self.tempo = float(rng.choice([0.5, 1, 2, 3, 8], p=[0.04, 0.62, 0.17, 0.11, 0.06]))
        if self.kind in ("still", "generated"):
            return [int(rng.integers(total))] * self.count, float(rng.choice([25 / min(self.tempo, 3), 25]))
        busy = [at for at in rng.permutation(known)[:12].tolist() if (footage.truth[at] == MOVING).any()]
        centre = busy[0] if busy else int(rng.choice(known))
        self.tempo = min(self.tempo, max(1, total // 24), 2 if self.kind == "davis" else 8) if footage.rate > 5 else 1
        self._focus = centre
        offsets = np.arange(self.count) - rng.integers(self.count)
        steps = centre + np.floor(offsets * self.tempo).astype(int)
        if self.kind == "nuisance":  # Played back and forth, to last long enough.
            steps = np.abs((steps + total - 1) % (2 * total - 2) - total + 1)
        elif self.kind in _HANDHELD and total < 120:
            steps = centre + np.floor(np.arange(-total, total) * self.tempo).astype(int)
        return steps[(steps >= 0) & (steps < total)].tolist(), float(rng.choice([footage.rate / self.tempo, 25]))

    def _framing(self) -> np.ndarray:
        """The 3x3 affine from the world to the footage's pixels. Most clips look at something that moves."""
        rng, size = self.rng, np.array(self.footage.frames.shape[2:0:-1])
        widest = (size / SIZE[::-1]).min()
        wider = 0.0 if self.kind in _HANDHELD else 0.3
        scale = widest * np.exp(min(wider, rng.uniform(-0.8 if self.kind == "nuisance" else -0.45, wider + 0.15)))
        scale *= rng.uniform(0.4, 1) if self.kind == "fixed" and rng.random() < 0.3 else 1
        room, centre = np.maximum(size - scale * np.array(SIZE[::-1]), 0), rng.random(2) * size
        if self.kind not in ("still", "generated") and len(
            spots := np.argwhere(self.footage.truth[self._focus] == MOVING)
        ):
            centre = spots[rng.integers(len(spots)), ::-1] + rng.normal(0, 40, 2) * scale
        corner = np.clip(centre - scale * np.array(SIZE[::-1]) / 2, 0, room)
        degrees = rng.uniform(-180, 180) * (self.kind == "nuisance" and rng.random() < 0.3)
        turn = np.vstack([cv2.getRotationMatrix2D((SIZE[1] / 2, SIZE[0] / 2), degrees, 1), (0, 0, 1)])
        return np.array([[scale, 0, corner[0]], [0, scale, corner[1]], [0, 0, 1]]) @ turn

    def _ground_motion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """For some stills: two fields of wind on what is green or finely textured, and their rates."""
        rng = self.rng
        if self.kind != "still" or self.footage.kind in ("davis", "fbms") or rng.random() > 0.3:
            return None
        picture = cv2.warpAffine(
            self.footage.frames[self.sources[0]], self._to_source[:2], SIZE[::-1], flags=cv2.WARP_INVERSE_MAP
        ).astype(np.float32)
        green = np.clip(cv2.blur(picture @ np.array([-0.4, 1, -0.6], np.float32), (15, 15)) / 4, 0, 1)
        strength = (green * rng.uniform(0.5, 4) + rng.choice([0, 0.3]))[..., None].astype(np.float32)
        grain = rng.uniform(8, 70)
        first, second = (np.dstack([clouds(rng, SIZE, grain) for _ in "xy"]) * strength for _ in range(2))
        return first, second, rng.uniform(0.05, 0.6, 2) * self.tempo

    def _camera(self) -> np.ndarray:
        """Per frame, the 3x3 affine from frame to world pixels."""
        rng, time = self.rng, (np.arange(self.count) - self.count / 2) * min(self.tempo, 3)
        shift, scale, angle = np.zeros((self.count, 2)), np.ones(self.count), np.zeros(self.count)
        share = {"still": 0.2, "nuisance": 0.1, "fixed": 0.1, "drone": 0.05}.get(self.kind, 0)
        if rng.random() < share:
            shift += time[:, None] * rng.normal(0, (1.5, 0.4)) * rng.choice([0.2, 1, 3])
        if rng.random() < share / 3:  # A whip pan, between two rests.
            ramp = np.clip((time - rng.choice(time) / 2) / rng.uniform(4, 20), 0, 1)
            shift += (1 - np.cos(np.pi * ramp[:, None])) * rng.normal(0, (120, 20))
        if rng.random() < share * 0.7:
            scale = np.exp(rng.uniform(0.1, 0.6) * (np.sin(time * rng.uniform(0.005, 0.05) + rng.uniform(0, 7)) - 0.7))
        if rng.random() < max(share, 0.08):
            wobble = np.sum(
                [np.sin(time[:, None] * rng.uniform(0.1, 2.5, 3) + rng.uniform(0, 7, 3)) for _ in range(3)], 0
            )
            wobble *= np.exp(rng.uniform(-2, 1.4))
            shift, angle = shift + wobble[:, :2], wobble[:, 2] * 0.1
        views = np.tile(np.eye(3), (self.count, 1, 1))
        for view, offset, factor, degrees in zip(views, shift, scale, angle, strict=True):
            view[:2] = cv2.getRotationMatrix2D((SIZE[1] / 2, SIZE[0] / 2), degrees, factor)
            view[:2, 2] += offset
        self._horizon, self._parallax = rng.uniform(0.1, 0.6) * SIZE[0], rng.choice([0, rng.uniform(0, 1.2)]) / SIZE[0]
        return views

    def _cast(self, cutouts: list[Path]) -> list[Prop]:
        """Parked props first, which look just like the others, then those that move."""
        rng, count = self.rng, self.count
        low, high = [(1.2, SPECK), (8, 30), (20, 100), (70, 230)][rng.choice(4, p=[0.11, 0.27, 0.42, 0.2])]
        movers = int(rng.choice([1, 2, 3, 5, 8, 12] if high <= 100 else [1, 1, 2, 3]))
        movers *= rng.random() < _WITH_PROPS.get(self.kind, 0.15)
        parked = int(rng.integers(5)) * (self.kind in ("still", "nuisance", "fixed") and rng.random() < 0.6)
        surroundings, props = self.footage.frames[self.sources[0]], []
        for number in reversed(range(movers + parked)):
            height, moves = float(np.exp(rng.uniform(np.log(low), np.log(high)))), number < movers
            followed = number == 0 and moves and height > 30 and rng.random() < _FOLLOWED.get(self.kind, 0)
            when, pace = self._pace(height, followed) if moves else (int(rng.integers(count)), np.zeros(count))
            spot = self.views[when] @ (*(rng.uniform(0.1, 0.9, 2) * SIZE[::-1]), 1)
            path = make_path(rng, spot[:2], when, height, pace, rng.choice([0, 0, 1.0]) * moves)
            path[:, 3] *= rng.choice([0, 0.5, 1])
            if followed:
                self.views[:, :2, 2] += (path[:, :2] - path[when, :2]) * (1 - rng.uniform(0, 60) / max(200, pace.sum()))
            stride = rng.choice([0, 0.15, 0.3]) * (moves and height > 20)
            props.append(Prop(draw_sprite(rng, cutouts, height, surroundings), path, moves, stride))
        return props

    def _pace(self, height: float, followed: bool) -> tuple[int, np.ndarray]:
        """A frame in which a prop is in view, and its pixels a frame. Some stop, some leave, and some do both."""
        rng, count, time = self.rng, self.count, np.arange(self.count)
        pace = np.full(count, self.tempo * np.exp(rng.uniform(-1.3, 1.5)) * (max(height, 15) / 40) ** 0.5)
        plot = "passes" if followed else rng.choice(["passes", "slow", "stops", "leaves"], p=[0.5, 0.1, 0.24, 0.16])
        when, brisk = int(count * rng.uniform(0.1, 0.9)), max(pace[0], 3 * height / count)
        if plot == "slow":
            return when, np.maximum(pace / 5, 10 / count)
        if plot == "stops":
            when = int(count * rng.uniform(0.1, 0.6))
            return when, max(brisk, 150 / (when + 1)) * ((time < when) | (time > when + count * rng.uniform(0.3, 1.5)))
        if plot == "leaves":
            when = int(count * rng.uniform(0.2, 0.85))
            return when, max(brisk, 150 / (count - when)) * (time > when)
        return when, pace

    def _slide(self, index: int) -> float:
        """How much farther a row of ground has slid, for each row that it lies below the horizon."""
        slid = np.clip(self.views[index, 0] @ (SIZE[1] / 2, SIZE[0] / 2, 1) - SIZE[1] / 2, -150, 150)
        return float(self._parallax * slid) * (self.kind == "still")

    def _where(self, index: int) -> np.ndarray:
        """float32 (height, width, 2): the footage's pixel that each of the frame's shows."""
        where = cv2.transform(self._grid, self.views[index, :2])
        if self._ground:
            first, second, rates = self._ground
            gust = cv2.addWeighted(first, np.sin(index * rates[0]), second, np.sin(index * rates[1] + 1), 0)
            where += cv2.remap(gust, where, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        if slide := self._slide(index):
            where[..., 0] += np.maximum(where[..., 1] - np.float32(self._horizon), 0) * np.float32(slide)
        return cv2.transform(where, self._to_source[:2])

    def _paste(self, prop: Prop, index: int, picture: np.ndarray, owners: np.ndarray, owner: int) -> None:
        (_, y, height, *_), to_world = prop.path[index], prop.placement(index)
        to_world[0, 2] -= self._slide(index) * max(0, y + height / 2 - self._horizon)  # With the ground at its feet.
        matrix, sprite = np.linalg.inv(self.views[index]) @ to_world, prop.pose(index)
        if self._shade and height > SPECK:
            (lean, length), foot = self._sun, len(sprite)
            cast = np.array([[1, lean, -lean * foot], [0, length, foot * (1 - length)], [0, 0, 1]])
            if shadow := placed(sprite, matrix @ cast, SIZE):
                window, shape = shadow
                depth = cv2.blur(shape[..., 3], (3, 3)) * np.float32(self._shade / 255)
                blend(picture[window], np.zeros_like(picture[window]), depth)
        if body := placed(sprite, matrix, SIZE):
            window, paint = body
            alpha = paint[..., 3]
            blend(picture[window], paint[..., :3], alpha * np.float32(1 / 255))
            if height >= SPECK:
                owners[window][alpha > 127] = owner
            elif owner:
                core = (alpha > max(20, 0.35 * alpha.max())).view(np.uint8)
                owners[window][cv2.dilate(core, None) > 0] = UNKNOWN
                owners[window][core > 0] = owner
