"""What a workspace has done, what failed and what is left. It may be asked while a command runs."""

from contextlib import suppress
from typing import Any

from graphmod.errors import GraphmodError
from graphmod.experiment.graph import graph_key, graph_videos
from graphmod.experiment.report import report_key
from graphmod.experiment.sweep import plan_trials, sweep_key
from graphmod.places import Place, place, storage_errors
from graphmod.store.answers import answers_key, read_answers
from graphmod.store.workspace import Workspace


def status(work: Place) -> dict[str, Any]:
    """`stages` (done or left), `videos` (frames done and in all), `failures`, `solves` and `answers`."""
    with storage_errors(work):
        return _status(Workspace(place(work, changing=True)))


def _status(workspace: Workspace) -> dict[str, Any]:
    manifest, paths, videos = workspace.manifest, workspace.paths, {}
    answers, detections = read_answers(paths), manifest.detections.values()
    for video in (*(detection.video for detection in detections), *manifest.videos, *manifest.detecting):
        done = [chunk for chunk in video.chunks if paths.table("nodes", video.name, chunk).exists()]
        videos[video.name] = {"done": sum(len(chunk.indices) for chunk in done), "frames": video.frames}
    stages, solves = dict.fromkeys(("nodes", "graph", "sweep", "masks", "report"), False), None
    stages["nodes"] = "nodes" in manifest.stages
    stages["graph"] = stages["nodes"] and workspace.is_current("graph", graph_key(workspace))
    with suppress(GraphmodError):  # A workspace without truth has no solves.
        if stages["graph"]:
            trials = plan_trials(workspace, graph_videos(workspace))
            finished = [trial for trial in trials if paths.cached("results", trial.key).exists()]
            solves = {name: sum(len(t.solves) for t in group) for name, group in (("done", finished), ("all", trials))}
            stages["sweep"], stages["masks"] = (
                workspace.is_current(name, sweep_key(trials)) for name in ("sweep", "masks")
            )
            stages["report"] = stages["masks"] and workspace.is_current("report", report_key(workspace))
    if detections or manifest.detecting or "outputs" in manifest.stages:
        if not manifest.videos:
            stages = {"nodes": all(video["done"] == video["frames"] for video in videos.values())}
        are_current = all(done.answers_key == answers_key(answers, done.video) for done in detections)
        stages["outputs"] = "outputs" in manifest.stages and are_current
    return {
        "stages": {name: "done" if done else "left" for name, done in stages.items()},
        "videos": videos,
        "failures": manifest.failures | manifest.detect_failures,
        "solves": solves,
        "answers": len(answers),
    }
