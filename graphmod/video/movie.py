"""H.264 video that plays in a browser."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from graphmod.places import storage_errors
from graphmod.store.files import writing
from graphmod.threads import cores
from graphmod.video.sound import SoundTrack, TimedSound
from graphmod.video.timeline import Display

TICK = Fraction(1, 90_000)
_BT709, _LIMITED_RANGE = 1, 1
_MOST_PIXELS = 4096 * 2304
"""H.264's level 5.2, beyond which few players go. Larger frames, such as photos, are shrunk."""
_LONGEST_FRAME = 3600.0
"""Seconds. MP4 has 32 bits for a frame's length."""


@contextmanager
def writing_mp4(path: Path) -> Iterator[av.container.OutputContainer]:
    """An MP4 that takes the name `path` only once it is complete."""
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder) / "movie.mp4"  # Moving the index to the front rereads the file by its name.
        with av.open(str(local), "w", options={"movflags": "+faststart"}) as container:
            yield container
        with writing(path) as file, local.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def write_movie(
    path: Path,
    frames: Iterable[tuple[np.ndarray, float, float]],
    rate: float,
    display: Display | None = None,
    sound: Iterable[TimedSound] = (),
) -> None:
    """Write RGB frames, each with the seconds at which it starts and ends. The pauses between them are left out.

    The pixels' shape and the colour tags come from `display`. An odd side gains a pixel, as H.264 needs. The `sound`
    is timed from the movie's start.
    """
    sound = iter(sound)
    next_sound = next(sound, None)
    with storage_errors(f"{path}: cannot write"), writing_mp4(path) as container:
        stream, elapsed = add_h264_stream(container, rate, display or Display()), 0.0
        track = SoundTrack(container) if next_sound else None
        lengths: dict[int | None, int] = {}

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):  # The encoder forgets how long each frame lasts.
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        for image, start, end in frames:
            frame = encodable(image)
            if not elapsed:
                stream.height, stream.width = frame.height, frame.width
            frame.pts = round(elapsed / TICK)
            elapsed += min(max(end - start, 2 * float(TICK)), _LONGEST_FRAME)
            lengths[frame.pts] = round(elapsed / TICK) - frame.pts
            encode(frame)
            while track and next_sound and next_sound[0] < elapsed:
                track.add(*next_sound)
                next_sound = next(sound, None)
        encode(None)
        if track:
            track.close()


def add_h264_stream(container: av.container.OutputContainer, rate: float, display: Display) -> av.VideoStream:
    # Without B-frames, packets are stored in the order of showing, so that MP4 keeps every frame's length.
    options = {"preset": "veryfast", "bf": "0"}
    stream = container.add_stream("libx264", Fraction(max(1.0, rate)).limit_denominator(1001), options)
    codec = stream.codec_context
    codec.pix_fmt, codec.time_base, codec.thread_type, codec.thread_count = "yuv420p", TICK, "AUTO", cores()
    codec.sample_aspect_ratio = Fraction(*display.pixel_aspect)
    codec.colorspace, codec.color_range = _BT709, _LIMITED_RANGE
    codec.color_primaries, codec.color_trc = display.primaries, display.transfer
    return stream


def encodable(image: np.ndarray) -> av.VideoFrame:
    """An RGB image as the frame that a stream from `add_h264_stream` takes."""
    if (scale := (_MOST_PIXELS / (image.shape[0] * image.shape[1])) ** 0.5) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = cv2.copyMakeBorder(image, 0, len(image) % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    frame = av.VideoFrame.from_ndarray(image, "rgb24")
    frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
    frame.time_base = TICK
    return frame
