"""From a decoded frame to upright pixels, by FFmpeg's own filters."""

import math

import av
import numpy as np
from av.filter import Graph

from graphmod.video.timeline import Display, Size

_UNSPECIFIED, _YCGCO = 2, 8
_SCALER_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
"""The colour matrices that the `scale` filter converts, as H.273 numbers them."""
_SCALER_PRIMARIES = (1, *range(4, 13), 22)
_SCALER_TRANSFERS = (1, *range(4, 9), *range(11, 19))
_BY_SIGNS = {
    (1, 0, 0, 1): (),
    (-1, 0, 0, 1): (("hflip", ""),),
    (1, 0, 0, -1): (("vflip", ""),),
    (-1, 0, 0, -1): (("hflip", ""), ("vflip", "")),
    (0, 1, -1, 0): (("transpose", "clock"),),
    (0, -1, 1, 0): (("transpose", "cclock"),),
    (0, 1, 1, 0): (("transpose", "cclock_flip"),),
    (0, -1, -1, 0): (("transpose", "clock_flip"),),
}
"""The filters for a display matrix, by the signs of its a, b, c and d. They are those that `ffmpeg` inserts."""


def display_of(frame: av.VideoFrame, stream: av.VideoStream) -> Display:
    filters: tuple[tuple[str, str], ...] = ()
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        signs = np.sign(np.round(np.array([a, b, c, d]) / (math.hypot(a, b) or 1), 1)).astype(int).tolist()
        filters = _BY_SIGNS.get(tuple(signs), (("rotate", str(math.atan2(b, a))),))
    aspect = stream.sample_aspect_ratio
    shape = (aspect.numerator, aspect.denominator) if aspect else (1, 1)
    primaries = frame.color_primaries if frame.color_primaries in _SCALER_PRIMARIES else 1
    transfer = frame.color_trc if frame.color_trc in _SCALER_TRANSFERS else 1
    return Display(filters, _turned(shape, filters), primaries, transfer)


def upright_size(frame: av.VideoFrame, display: Display) -> Size:
    return _turned((frame.height, frame.width), display.filters)


def is_deep(frame: av.VideoFrame) -> bool:
    """Whether it holds a sensor's own values. Colour video of 10 or 12 bits is made for a screen, and is not."""
    components = frame.format.components
    return components[0].bits > (8 if len(components) < 3 else 12)


def _turned(pair: tuple[int, int], filters: tuple[tuple[str, str], ...]) -> tuple[int, int]:
    return pair[::-1] if any(name == "transpose" for name, _ in filters) else pair


class Converter:
    """Gives each frame as an upright array of `size`: uint8 RGB, or if it `is_deep` uint16 grey or RGB."""

    def __init__(self, display: Display, size: Size) -> None:
        self._display, self._size = display, size
        self._kind: object = None

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if self._kind != (kind := (frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range)):
            self._kind, self._graph = kind, self._build(frame)
        frame.color_primaries = frame.color_trc = _UNSPECIFIED  # The scaler refuses some, and converts none.
        self._graph.vpush(frame)
        return np.ascontiguousarray(self._graph.vpull().to_ndarray())

    def _build(self, frame: av.VideoFrame) -> Graph:
        chain = []
        if frame.colorspace == _YCGCO and not frame.format.is_rgb:
            chain.append(("colorspace", "all=bt709:iall=bt709:ispace=ycgco"))
        elif frame.colorspace not in _SCALER_MATRICES:
            chain.append(("setparams", "colorspace=bt2020nc" if frame.colorspace > 9 else "colorspace=unknown"))
        height, width = _turned(self._size, self._display.filters)
        pixels = ("gray16le" if len(frame.format.components) < 3 else "rgb48le") if is_deep(frame) else "rgb24"
        chain += [("scale", f"{width}:{height}:flags=area"), ("format", pixels), *self._display.filters]
        graph = Graph()
        graph.threads = 1
        source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
        filters = [("buffer", source), *chain, ("buffersink", "")]
        graph.link_nodes(*(graph.add(name, arguments or None) for name, arguments in filters)).configure()
        return graph
