"""Every accuracy figure: the shipped weights, through `graphmod.detect`, on the videos that never train anything."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import graphmod
from benchmarks.common import Options, Row, finish, table
from benchmarks.crossing import crossings
from graphmod.detection.frames import FrameResult
from graphmod.detection.results import VideoResult
from graphmod.experiment.metrics import Counts
from graphmod.instances import box_iou
from graphmod.video.dataset import Video
from graphmod.video.truth import MOVING
from training.footage import named_videos, read_boxes, validation_names

SETS = {
    "CDNet and field, F": (("cdnet", "field"), 0.88),
    "UCSD, F": (("ucsd",), 0.73),
    "DAVIS, J": (("davis",), 0.74),
    "Drones, F": (("drone",), 0.80),
    "Nuisance, frames without a false alarm": (("nuisance",), 0.99),
    "MOT, IDF1": (("mot",), 0.62),
}
"""Each set's folders and target."""
_CURTAIN_EMPTY = ((1, 1740), (1921, 2160), (2326, 2745), (2941, 2964))
"""The first and last frame, from 1, of the stretches of nuisance/curtain with nobody in view."""


def validation_videos(options: Options, folders: Iterable[str]) -> dict[str, Video]:
    names = validation_names(options.data)
    return {name: video for name, video in named_videos(options.data, list(folders)).items() if name in names}


def pixel_counts(frames: Iterable[FrameResult], video: Video) -> list[Counts]:
    """Those of each labelled frame."""
    timeline = video.frames.scan()
    pairs = zip(frames, video.read_truth(timeline, range(timeline.count)), strict=True)
    return [Counts.of(frame.mask > 0, truth) for frame, truth in pairs if truth is not None]


def f_measure(counts: list[Counts]) -> float:
    return Counts(*np.sum(counts, 0).tolist()).metrics()["f_measure"]


def jaccard(counts: list[Counts]) -> float:
    return fmean(one.tp / union if (union := one.tp + one.fp + one.fn) else 1 for one in counts)


def box_f_measure(frames: Iterable[FrameResult], truth: dict[int, list[tuple[float, ...]]]) -> float:
    """A box is a hit if its centre lies within 2 pixels of a true box not yet hit, and it is under 9 times as large."""
    hits = reported = 0
    for frame in frames:
        waiting, reported = list(truth.get(frame.index, ())), reported + len(frame.objects)
        for box in frame.boxes:
            centre, area = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).prod()
            for true in waiting:
                low, high = np.array(true[:2]), np.array(true[2:])
                if (low - 2 <= centre).all() and (centre <= high + 2).all() and area < 9 * (high - low).prod():
                    hits += 1
                    waiting.remove(true)
                    break
    return 2 * hits / (reported + sum(map(len, truth.values())))


def quiet_share(result: VideoResult, name: str) -> float:
    """Of the frames in which nothing moves, the share that lies in no event."""
    alarmed = np.zeros(len(result), bool)
    for event in result.events:
        alarmed[event.first : event.last + 1] = True
    stretches = _CURTAIN_EMPTY if name.endswith("/curtain") else ((1, len(result)),)
    return 1 - np.concatenate([alarmed[first - 1 : last] for first, last in stretches]).mean()


def identity_f1(frames: Iterable[FrameResult], truth_file: Path) -> float:
    import motmetrics

    rows, tally = np.loadtxt(truth_file, delimiter=","), motmetrics.MOTAccumulator(auto_id=True)
    for frame in frames:
        true = rows[(rows[:, 0] == frame.index + 1) & (rows[:, 6] != 0)]
        overlap = box_iou(np.c_[true[:, 2:4], true[:, 2:4] + true[:, 4:6]] - 1, frame.boxes)
        tally.update(true[:, 1].astype(int), frame.track_ids, np.where(overlap >= 0.5, 1 - overlap, np.nan))
    return float(motmetrics.metrics.create().compute(tally, metrics=["idf1"]).idf1.iloc[0])


def _figure(options: Options, name: str, video: Video, result: VideoResult) -> float:
    match name.partition("/")[0]:
        case "drone":
            return box_f_measure(result, read_boxes(options.data / f"{name}.csv"))
        case "nuisance":
            return quiet_share(result, name)
        case "mot":
            return identity_f1(result, options.data / name / "gt/gt.txt")
        case "davis":
            return jaccard(pixel_counts(result, video))
    return f_measure(pixel_counts(result, video))


def _streamed(options: Options, video: Video) -> Iterator[FrameResult]:
    timeline = video.frames.scan()
    frames = video.frames.read(timeline, range(timeline.count))
    return iter(graphmod.detect(frames, preset=options.preset, fps=timeline.rate))


def _standing_frames(video: Video) -> int:
    """For how many labelled frames the objects of the first one stay in place. No stream can know them by then."""
    timeline = video.frames.scan()
    masks = (truth == MOVING for truth in video.read_truth(timeline, range(timeline.count)) if truth is not None)
    first = next(masks)
    return sum(1 for _ in takewhile(lambda mask: (mask & first).sum() > 0.7 * (mask | first).sum(), masks))


def _row(options: Options, name: str, video: Video) -> Row:
    def detected(**choice: Any) -> VideoResult:
        work = options.scratch / "validation" / options.preset / name
        (result,) = graphmod.detect(video.path, work, outputs=(), ray="off", **choice).videos.values()
        return result

    result = detected(preset=options.preset)
    row = {"video": name, "file": _figure(options, name, video, result)}
    if options.without_edges:
        row["without edges"] = _figure(options, name, video, detected(model=options.without_edges))
    if options.preset == "fast" and name.startswith(("cdnet/", "field/")) and options.wants("stream"):
        for column, frames in (("file, once moving", result), ("stream, once moving", _streamed(options, video))):
            row[column] = f_measure(pixel_counts(frames, video)[_standing_frames(video) :])
    if name.startswith("mot/"):
        row["note"] = f"{len({track for frame in result for track in frame.track_ids.tolist()})} ids"
    elif name.startswith("nuisance/"):
        row["note"] = f"{len(result.events)} events"
    return row


def run(options: Options) -> None:
    """The ratio is the least of a set's figure over its target."""
    means: list[Row] = []
    for title, (folders, target) in SETS.items():
        if any(map(options.wants, folders)):
            rows = [_row(options, *pair) for pair in validation_videos(options, folders).items()]
            table(title, rows)
            columns = [column for column in rows[0] if column not in ("video", "note")]
            means.append({"set": title, "target": target} | {c: fmean(row[c] for row in rows) for c in columns})
    if options.preset == "fast" and options.wants("crossing"):
        quiet = {name: v for name, v in validation_videos(options, ["nuisance"]).items() if "curtain" not in name}
        rows = [{"video": name, **crossings(video, options.data, at)} for at, (name, video) in enumerate(quiet.items())]
        table("The share of its frames in which a pasted object is found", rows)
        found = fmean(share > 0.5 for row in rows for share in (row["plain shape"], row["cut-out"]))
        means.append({"set": "Pasted objects found", "target": 1.0, "file": found})
    table(f"The {options.preset} preset", means)
    finish("validation", min(row["file"] / row["target"] for row in means), means=means)
