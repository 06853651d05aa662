"""Small pictures, and whole videos as lists."""

import av
import numpy as np


def flat(level, size=(8, 12)):
    return np.full(size, level, np.uint8)


def frames(video):
    timeline = video.frames.scan()
    return list(video.frames.read(timeline, range(timeline.count)))


def truths(video):
    timeline = video.frames.scan()
    return [None if t is None else int(t[0, 0]) for t in video.read_truth(timeline, range(timeline.count))]


def ramp(count=60):
    return [np.dstack([np.roll(np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1)), at, 1)] * 3) for at in range(count)]


def write_recording(path, frames, codec="libx264", **options):
    """As a recorder writes it: a key frame every ten frames, and an MP4 in fragments that survive a cut."""
    options = {"g": "10", "sc_threshold": "0" if codec == "libx264" else "1000000000", "threads": "1"} | options
    fragments = {"movflags": "frag_keyframe+empty_moov"} if path.suffix == ".mp4" else {}
    with av.open(
        str(path), "w", options={"cluster_time_limit": "390"} if path.suffix == ".mkv" else fragments
    ) as container:
        stream = container.add_stream(codec, 25, options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")))
        container.mux(stream.encode())
    return path


def drop_packets(path, numbers):
    """A copy of a video file without some of its packets, as if a network had lost them."""
    copy = path.with_stem(f"{path.stem}-dropped")
    with av.open(str(path)) as source, av.open(str(copy), "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(source.demux(video=0)):
            if packet.size and number not in numbers:
                packet.stream = stream
                container.mux(packet)
    return copy
