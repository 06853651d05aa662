"""A user's answers. They name pixels, not nodes, so they still apply after the nodes are recomputed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from graphmod.errors import GraphmodError, reading
from graphmod.instances import Instance
from graphmod.store.files import read_if_present, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import INSTANCE_COLUMNS, count_nodes, read_columns
from graphmod.store.workspace import Layout, VideoRecord

VERSION = 2


class Mark(BaseModel):
    """An instance as the node table stores it."""

    frame: int
    box: tuple[int, int, int, int]
    mask: str


class Answer(BaseModel):
    video: str
    """The name that the video had. The answer follows its content, not this."""
    content: str
    """The video's `Footage.content`. Empty in an answer of version 1 whose video has not been seen since."""
    opening: str = ""
    """Its `Footage.opening`."""
    size: tuple[int, int]
    """Height and width of the frames that were marked."""
    label: Literal["moving", "static", "skip"]
    marks: list[Mark]
    stranded: list[Mark] = []
    """Marks of version 1 on frames that have since been found damaged, or cannot be found again. They are not used."""

    def is_about(self, video: VideoRecord) -> bool:
        if self.content and video.content:
            return self.content == video.content
        return (self.video, self.opening) == (video.name, video.opening)


class Answers(BaseModel):
    """The content of answers.json, oldest first. A later answer overrules an earlier one."""

    format: Literal["graphmod-answers"] = "graphmod-answers"
    version: int = VERSION
    answers: list[Answer] = []


SIGNS = {"moving": 1, "static": -1, "skip": 0}


def read_answers(paths: Layout) -> list[Answer]:
    if (data := read_if_present(paths.answers)) is None:
        return []
    with reading(paths.answers, "the answers", AttributeError, KeyError, TypeError):
        stored = json.loads(data)
        if stored.get("version") == 1:
            stored["answers"] = [old | {"opening": old["content"], "content": ""} for old in stored["answers"]]
        elif stored.get("version") != VERSION:
            raise GraphmodError(f"{paths.answers}: has format version {stored.get('version')}; upgrade graphmod")
        return Answers.model_validate(stored).answers


def write_answers(paths: Layout, answers: Sequence[Answer]) -> None:
    write_bytes(paths.answers, Answers(answers=list(answers)).model_dump_json().encode(), durable=True)


def answers_key(answers: Sequence[Answer], video: VideoRecord) -> str:
    """A fingerprint of the answers about one video, or nothing if there are none."""
    own = [(answer.label, answer.marks) for answer in answers if answer.is_about(video)]
    return fingerprint(own) if own else ""


def answered_nodes(
    paths: Layout, video: VideoRecord, answers: Sequence[Answer], table: pa.Table | None = None
) -> list[np.ndarray]:
    """For each answer, the video's nodes that lie mostly on its marks. Other videos' answers get none."""
    if not any(answer.is_about(video) for answer in answers):
        return [np.empty(0, int)] * len(answers)
    table = read_columns(paths, video, INSTANCE_COLUMNS) if table is None else table
    frames, found = table["frame"].to_numpy(), defaultdict(list)
    for number, answer in enumerate(answers):
        for mark in answer.marks if answer.is_about(video) else ():
            marked = Instance.from_row(mark.model_dump()).rescaled(answer.size, video.size)
            start, stop = np.searchsorted(frames, [mark.frame, mark.frame + 1])
            for node, row in enumerate(table.slice(start, stop - start).to_pylist(), start):
                if marked.overlap(instance := Instance.from_row(row)) > 0.5 * max(instance.area, marked.area / 5):
                    found[number].append(node)
    return [np.array(found[number], int) for number in range(len(answers))]


def answer_labels(nodes: int, answers: Sequence[Answer], matched: Sequence[np.ndarray]) -> np.ndarray:
    """int8 labels of a video's nodes: 1, -1, or 0 where there is no answer."""
    labels = np.zeros(nodes, np.int8)
    for answer, members in zip(answers, matched, strict=True):
        if SIGNS[answer.label]:
            labels[members] = SIGNS[answer.label]
    return labels


def video_answers(paths: Layout, video: VideoRecord, answers: Sequence[Answer]) -> np.ndarray:
    return answer_labels(count_nodes(paths, video), answers, answered_nodes(paths, video, answers))
