"""H.264 video that plays in a browser."""

import shutil
import tempfile
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from graphmod.store.files import writing
from graphmod.threads import cores

_TICK = Fraction(1, 90_000)


def write_movie(path: Path, frames: Iterable[tuple[np.ndarray, float, float]], rate: float) -> None:
    """Frames are RGB, with the seconds at which each starts and ends. An odd side gains a pixel, as H.264 needs."""
    with writing(path) as file, tempfile.TemporaryDirectory() as folder:
        local = Path(folder) / "movie.mp4"  # Moving the index to the front rereads the file by its name.
        with av.open(str(local), "w", options={"movflags": "+faststart"}) as container:
            stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
            stream.pix_fmt, stream.codec_context.time_base, origin = "yuv420p", _TICK, None
            stream.thread_type, stream.thread_count = "AUTO", cores()
            for image, start, end in frames:
                image = cv2.copyMakeBorder(image, 0, len(image) % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
                if origin is None:
                    origin, (stream.height, stream.width) = start, image.shape[:2]
                frame = av.VideoFrame.from_ndarray(image, "rgb24")
                frame.pts, frame.time_base = round((start - origin) / _TICK), _TICK
                frame.duration = round((end - start) / _TICK)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        with local.open("rb") as finished:
            shutil.copyfileobj(finished, file)
