"""Tell which of a workspace's records, results and answers belong to which footage."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphmod.detection.first_pass import FirstPass
from graphmod.errors import InputError
from graphmod.instances import Instance
from graphmod.places import place
from graphmod.store.answers import Answer, Mark, read_answers, write_answers
from graphmod.store.manifest import Footage, VideoRecord
from graphmod.store.workspace import Workspace
from graphmod.video.dataset import Video, find_videos
from graphmod.video.files import FileFrames
from graphmod.video.former import flipped_axis, present_indices
from graphmod.video.joined import JoinedFrames
from graphmod.video.names import candidates


def with_free_names(
    workspace: Workspace, first_passes: Sequence[FirstPass], failed: Collection[str]
) -> list[FirstPass]:
    """The videos under names that hold no other video's results, and no experiment's. Most keep their own."""
    manifest, named = workspace.manifest, []
    holders: dict[str, tuple[str, Footage | None]] = {}  # By name in lower case. No video may replace None.
    for name, results in manifest.results.items():
        holders[name.casefold()] = name, None if results.from_experiment else results
    for record in manifest.videos:
        holders[record.name.casefold()] = record.name, None if "results.parquet" in manifest.files else record
    given = {name.casefold() for name in (*failed, *(first_pass.video.name for first_pass in first_passes))}
    for first_pass in first_passes:
        video, footage = first_pass.video, first_pass.footage()
        for candidate in candidates(video.name, video.path or Path()):
            name, holder = holders.get(candidate.casefold(), (candidate, footage))
            is_anothers = candidate != video.name and candidate.casefold() in given
            if holder and holder.is_same_video(footage) and not is_anothers:
                break
        holders[name.casefold()] = name, None
        named.append(replace(first_pass, video=replace(video, name=name)))
    return named


def first_passes_of(workspace: Workspace, records: Sequence[VideoRecord] | None = None) -> dict[str, FirstPass]:
    """Those of the `records`, by default the experiment's, whose footage is still where it was."""
    manifest, found = workspace.manifest, {}
    videos = find_videos([place(dataset) for dataset in manifest.datasets], {})
    by_name, by_source = {video.name: video for video in videos}, {str(video.path): video for video in videos}
    for record in manifest.videos if records is None else records:
        with suppress(InputError):
            if record.source and not record.joined and record.source not in by_source:
                by_source |= {str(one.path): one for one in find_videos([place(record.source)], {}, truth=False)}
            video = by_source.get(record.source) if record.source else by_name.get(record.name)
            if record.joined:
                files = JoinedFrames(tuple(FileFrames(place(file)) for file in record.joined))
                video = Video(record.name, record.category, files, path=place(record.source))
            if video:
                first_pass = FirstPass.of(replace(video, name=record.name), workspace.paths)
                if first_pass.key == record.key or first_pass.footage().has_content_of(record):
                    first_pass.scan()
                    found[record.name] = first_pass
    return found


def upgrade_answers(workspace: Workspace, opened: Sequence[FirstPass] = ()) -> None:
    """Give answers of version 1, which know a video by its name and beginning, the hash of all of its content.

    That is taken from the video where it was. If it has gone, it is taken from one of the videos that this command
    has `opened` and that begins alike: one of the same name, or else the only one.
    """
    answers = read_answers(workspace.paths)
    if not (old := [answer for answer in answers if not answer.content]):
        return
    records = [*workspace.manifest.videos, *(done.video for done in workspace.manifest.detections.values())]
    names = {answer.video for answer in old}
    originals = first_passes_of(workspace, [record for record in records if record.name in names]).values()
    footages = [(one, one.footage()) for one in (*originals, *opened)]
    for first_pass, footage in footages:
        if own := [one for one in old if not one.content and footage.content == next(_contents_for(one, footages), "")]:
            _carry_over(own, first_pass)
    if any(answer.content for answer in old):
        write_answers(workspace.paths, answers)


def _carry_over(answers: Sequence[Answer], first_pass: FirstPass) -> None:
    """Move the marks of version 1 to where their frames and pixels are now, and name those that have no place."""
    indices, axis = present_indices(first_pass.video.frames, first_pass.timeline), flipped_axis(first_pass.timeline)
    for answer in answers:
        answer.content = first_pass.footage().content
        answer.stranded = [mark for mark in answer.marks if mark.frame - 1 not in indices]
        carried = (mark for mark in answer.marks if mark.frame - 1 in indices)
        answer.marks = [_moved(mark, indices[mark.frame - 1] + 1, axis, answer.size) for mark in carried]
    if frames := sorted({mark.frame for answer in answers for mark in answer.stranded}):
        logging.getLogger("graphmod").warning(
            "%s: the answers on frames %s no longer apply, since those are now read otherwise; answers.json keeps them",
            *(first_pass.video.name, ", ".join(map(str, frames))),
        )


def _moved(mark: Mark, frame: int, flip: int | None, size: tuple[int, int]) -> Mark:
    instance = Instance.from_row(mark.model_dump())
    if flip is not None:
        instance = Instance.from_mask(np.flip(instance.within((0, 0, *size[::-1])), flip))
    return Mark.model_validate(instance.to_row() | {"frame": frame})


def _contents_for(answer: Answer, footages: Sequence[tuple[FirstPass, Footage]]) -> Iterator[str]:
    alike = [(one.video.name, footage.content) for one, footage in footages if footage.opening == answer.opening]
    yield from (content for name, content in alike if name == answer.video)
    if len({content for _, content in alike}) == 1:
        yield alike[0][1]
