"""Open a workspace of format version 1, which held the results of one command alone."""

import csv
import io
import re
from typing import Any

from graphmod.config import NODE_SETTINGS, resolve
from graphmod.places import files_under
from graphmod.store.files import read_if_present, remove_files, write_bytes
from graphmod.store.layout import Layout
from graphmod.store.manifest import VERSION, Detection, Event, Manifest, Results

_MODEL = "model.safetensors"
_MASK = re.compile(r"bin(\d{6,})\.png")
_OUTPUT = re.compile(r"overlay\.mp4|tracks\.(txt|json)|summary\.html|clips/event-\d{4,}\.mp4")
_REPORT = [
    "index.html",
    *(f"{name}.{kind}" for name in ("categories", "videos", "densities") for kind in ("csv", "tex")),
]


def upgraded_manifest(stored: dict[str, Any], paths: Layout) -> Manifest:
    """Today's manifest for a stored one. It writes nothing."""
    videos = [video | {"opening": video["content"], "content": ""} for video in stored.get("videos", ())]
    manifest = Manifest.model_validate(stored | {"version": VERSION, "videos": videos})
    events, has_swept = _events(paths), "sweep" in manifest.stages
    openings = {video.name: video.opening for video in manifest.videos}
    for name in {*stored.get("masks", ()), *stored.get("outputs", ()), *(events or ())}:
        results = manifest.results[name] = Results(opening=openings.get(name, ""), from_experiment=has_swept)
        results.events = (events or {}).get(name, [])
        if name in stored.get("masks", ()):
            numbers = [int(found[1]) for file in files_under(paths.masks(name)) if (found := _MASK.fullmatch(file))]
            results.masks = [(min(numbers) - 1, max(numbers))] if numbers else []
        if name in stored.get("outputs", ()):
            results.files = list(filter(_OUTPUT.fullmatch, files_under(paths.outputs(name))))
    own = ["graph/edges.parquet", "graph/vertices.parquet", "results.parquet", "scores.parquet"]
    own += [f"report/{name}" for name in _REPORT] if (paths.root / "results.parquet").exists() else []
    own += ["events.csv"] * (events is not None)
    own += ["best.yaml"] * (read_if_present(paths.root / "best.yaml") or b"").startswith(b"# Split ")
    manifest.files = {name: "" for name in own if (paths.root / name).exists()}
    was_detected = "outputs" in manifest.stages and "nodes" in manifest.stages and not has_swept
    if was_detected and not any(video.labelled for video in manifest.videos):
        settings = resolve(manifest.settings).model_dump(mode="json", include=set(NODE_SETTINGS))
        manifest.detections = {v.name: Detection(video=v, settings=settings, model=_MODEL) for v in manifest.videos}
        manifest.videos, manifest.detect_failures, manifest.failures = [], manifest.failures, {}
        del manifest.stages["nodes"]
    return manifest


def move_model(paths: Layout) -> None:
    """Version 1 kept the model of `detect` in cache/, which users may delete."""
    if (model := read_if_present(paths.root / "cache" / _MODEL)) is not None:
        write_bytes(paths.models / _MODEL, model)
        remove_files(paths.root / "cache", [_MODEL])


def _events(paths: Layout) -> dict[str, list[Event]] | None:
    """The rows of events.csv by video, or None if there is no such file as graphmod wrote it."""
    events: dict[str, list[Event]] = {}
    try:
        rows = csv.DictReader(io.StringIO((read_if_present(paths.events) or b"").decode(), newline=""))
        for row in rows:
            first, last, objects = (int(row[name]) for name in ("first_frame", "last_frame", "objects"))
            start, end = float(row["start_seconds"]), float(row["end_seconds"])
            name = re.sub(r"^'(?=\s*[-=+@])", "", row["video"])  # Undoes the guard against spreadsheet formulas.
            event = Event(start, end, first - 1, last - 1, first - 1, objects)
            events.setdefault(name, []).append(event)
    except (KeyError, TypeError, ValueError, csv.Error):
        return None
    return events if rows.fieldnames and rows.fieldnames[-1] == "objects" else None
