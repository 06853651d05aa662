"""The state behind the labelling page. Every answer is on disk before it is acknowledged."""

from typing import Any

import cv2
import numpy as np

from graphmod.detection.first_pass import FirstPass
from graphmod.detection.models import StoredVideo, stored_videos
from graphmod.detection.recognising import first_passes_of, upgrade_answers
from graphmod.errors import GraphmodError
from graphmod.instances import Instance
from graphmod.labelling.questions import question
from graphmod.learn.classify import VideoGraph
from graphmod.motion.cues import working_size
from graphmod.pages.pictures import data_uri, jpeg
from graphmod.store.answers import Answer, Mark, answer_labels, answered_nodes, read_answers, write_answers
from graphmod.store.nodes import INSTANCE_COLUMNS, by_frame, read_columns, read_nodes
from graphmod.store.workspace import Workspace
from graphmod.track.stored import stored_tracks

WINDOW = 32
"""Frames that the page fetches at once."""


class OpenVideo:
    """One video of a session."""

    def __init__(self, workspace: Workspace, video: StoredVideo, first_pass: FirstPass) -> None:
        self.record, self.first_pass, paths = video.record, first_pass, workspace.paths
        self.table = read_columns(paths, self.record, INSTANCE_COLUMNS)
        self.graph = VideoGraph.of(
            read_nodes(paths, self.record), stored_tracks(paths, self.record), video.load_model()
        )

    def solve(self, answers: list[Answer], matched: list[np.ndarray]) -> None:
        """Score the nodes and choose the next question. `matched` holds each answer's nodes in this video."""
        self.labels, settled = answer_labels(len(self.table), answers, matched), np.zeros(len(self.table), bool)
        for nodes in matched:
            settled[nodes] = True
        self.scores = self.graph.scores(self.labels)
        self.value, self.asked = question(self.graph, self.scores, settled)


class Session:
    def __init__(self, workspace: Workspace) -> None:
        upgrade_answers(workspace)
        self._paths, videos = workspace.paths, {video.record.name: video for video in stored_videos(workspace)}
        first_passes = first_passes_of(workspace, [video.record for video in videos.values()])
        if not first_passes:
            raise GraphmodError(f"{workspace.paths.root}: its videos have moved or changed; run `detect` on them again")
        self.answers = read_answers(self._paths)
        self.clips = [OpenVideo(workspace, videos[name], first_passes[name]) for name in sorted(first_passes)]
        self._matched = [answered_nodes(self._paths, clip.record, self.answers) for clip in self.clips]
        for clip, matched in zip(self.clips, self._matched, strict=True):
            clip.solve(self.answers, matched)

    def answer(self, video: int, node: int, label: str) -> int:
        """Answer for the tracklet that holds a node. Returns how many nodes changed class."""
        clip = self.clips[video]
        nodes = np.flatnonzero(clip.graph.tracklets.ids == clip.graph.tracklets.ids[node])
        marks = [Mark(**row) for row in clip.table.take(nodes).select(["frame", "box", "mask"]).to_pylist()]
        about = {"video": clip.record.name, "opening": clip.record.opening, "size": clip.record.size}
        content = clip.record.content or clip.first_pass.footage().content
        answer = Answer.model_validate(about | {"content": content, "label": label, "marks": marks})
        write_answers(self._paths, [*self.answers, answer])
        self.answers.append(answer)
        for other, matched in zip(self.clips, self._matched, strict=True):
            matched.append(answered_nodes(self._paths, other.record, [answer], other.table)[0])
        return self._resolve(answer)

    def undo(self) -> int:
        """Take back the last answer about a video on the page. Answers about other videos are never touched."""
        if not (listed := self._listed()):
            return 0
        last = listed[-1]
        write_answers(self._paths, self.answers[:last] + self.answers[last + 1 :])
        for matched in self._matched:
            del matched[last]
        return self._resolve(self.answers.pop(last))

    def _listed(self) -> list[int]:
        """The positions of the answers about videos on the page."""
        return [at for at, one in enumerate(self.answers) if any(one.is_about(clip.record) for clip in self.clips)]

    def _resolve(self, answer: Answer) -> int:
        changed = 0
        for clip, matched in zip(self.clips, self._matched, strict=True):
            if answer.is_about(clip.record):
                before = clip.scores > 0
                clip.solve(self.answers, matched)
                changed += int(np.count_nonzero(before != (clip.scores > 0)))
        return changed

    def state(self, video: int | None = None) -> dict[str, Any]:
        """The videos, the tally of answers, and the next question: in `video`, or wherever it teaches most."""
        at = int(np.argmax([clip.value for clip in self.clips])) if video is None else video
        clip, asked = self.clips[at], None
        if len(clip.asked):
            frames = clip.graph.video.nodes.frames[clip.asked] - 1
            asked = {"nodes": clip.asked.tolist(), "first": int(frames[0]), "last": int(frames[-1])}
            asked["score"] = float(clip.scores[clip.asked].mean())
        return {
            "videos": [
                {
                    "name": c.record.name,
                    "size": c.record.size,
                    "start": c.record.indices.start,
                    "stop": c.record.indices.stop,
                }
                for c in self.clips
            ],
            "video": at,
            "question": asked,
            "answers": [self.answers[at].label for at in self._listed()],
            "window": WINDOW,
        }

    def _window(self, video: int, number: int) -> range:
        indices = self.clips[video].record.indices
        return range(max(indices.start, number * WINDOW), min(indices.stop, (number + 1) * WINDOW))

    def pictures(self, video: int, number: int) -> dict[int, str]:
        """The frames of a window, by index."""
        first_pass, indices = self.clips[video].first_pass, self._window(video, number)
        frames = first_pass.video.frames.read(
            first_pass.timeline, indices, working_size(first_pass.timeline.size, 960 * 540)
        )
        return {index: data_uri(jpeg(frame, 1280)) for index, frame in zip(indices, frames, strict=True)}

    def outlines(self, video: int, number: int) -> dict[int, list[dict[str, Any]]]:
        """The nodes of a window's frames, with their outlines and present classes."""
        clip, indices, frames = self.clips[video], self._window(video, number), {}
        for index, (rows, instances) in zip(indices, by_frame(clip.table, indices), strict=True) if indices else ():
            frames[index] = [
                {
                    "node": node,
                    "box": one.box,
                    "rings": _rings(one),
                    "moving": bool(clip.scores[node] > 0),
                    "answered": bool(clip.labels[node]),
                }
                for node, one in enumerate(instances, rows.start)
            ]
        return frames


def _rings(instance: Instance) -> list[list[list[int]]]:
    """An instance's outlines, inner ones included, as lists of x, y in the frame."""
    mask, origin = instance.mask.view(np.uint8), instance.box[:2]
    rings = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=origin)[0]
    return [ring.reshape(-1, 2).tolist() for ring in rings]
