"""A split of videos into test and training videos, and users' files of them."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphmod.config import read_yaml
from graphmod.errors import GraphmodError, read_small, reading
from graphmod.experiment.cdnet import FOLD_OF
from graphmod.video.names import best_matches, stem

_DAVIS_FRAME = re.compile(r"/?JPEGImages/[^/]+/([^/]+)/")


@dataclass(frozen=True)
class Split:
    name: str
    test: tuple[str, ...]
    train: tuple[str, ...]

    @classmethod
    def of(cls, name: str, test: Iterable[str], labelled: Iterable[str]) -> "Split":
        """Test on `test`, and learn from all the other `labelled` videos."""
        test = set(test)
        return cls(name, tuple(sorted(test)), tuple(sorted(set(labelled) - test)))


def read_splits(path: Path, present: Sequence[str], labelled: Sequence[str]) -> list[Split]:
    """The splits in a file, cut down to the `present` videos. docs/experiments.md shows the forms."""
    listed = _table(path) if path.suffix.lower() in (".csv", ".tsv", ".txt") else read_yaml(path, "the splits")
    if isinstance(listed, dict) and isinstance(listed.get("test"), dict):  # By role first, then by split.
        train = listed.get("train") or {}
        listed = {name: {"test": test, "train": train.get(name)} for name, test in listed["test"].items()}
    if isinstance(listed, dict) and set(listed) == {"splits"}:
        listed = listed["splits"]
    if isinstance(listed, list):
        listed = dict(enumerate(listed, 1))
    if not isinstance(listed, dict):
        raise GraphmodError(f'{path}: expected splits such as {{"1": {{"test": ["baseline/highway"]}}}}')
    splits, namesakes = [], defaultdict(list)
    for video in present:
        namesakes[stem(video)].append(video)
    for name, roles in listed.items():
        roles = {str(role).lower(): v for role, v in roles.items()} if isinstance(roles, dict) else {"test": roles}
        name = str(roles.pop("name", name))
        if "test" not in roles or set(roles) - {"test", "train"}:
            raise GraphmodError(f"{path}: split {name} needs `test` and may have `train`, but has {sorted(roles)}")
        test = _find(path, roles["test"], namesakes)
        train = set(labelled) if roles.get("train") is None else _find(path, roles["train"], namesakes)
        if roles.get("train") is not None and test & train:
            raise GraphmodError(f"{path}: split {name} both trains and tests on {min(test & train)}")
        if test:
            splits.append(Split.of(name, test, train.intersection(labelled)))
    if not splits:
        raise GraphmodError(f"{path}: none of its test videos is in the datasets")
    if len({split.name for split in splits}) < len(splits):
        raise GraphmodError(f"{path}: two splits have the same name")
    return splits


def _find(path: Path, names: Any, namesakes: Mapping[str, list[str]]) -> set[str]:
    """The videos that these names mean, of those listed by stem. Only a CDNet video may be absent."""
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str | int) for name in names):
        raise GraphmodError(f"{path}: a split's videos must be a list of names")
    found = set()
    for name in map(str, names):
        matches = best_matches(name, namesakes.get(stem(name), ()))
        if len(matches) > 1:
            raise GraphmodError(f"{path}: {name!r} could be {matches[0]} or {matches[1]}; give its folder too")
        if not matches and not best_matches(name, FOLD_OF):
            raise GraphmodError(f"{path}: there is no video named {name!r} in the datasets")
        found.update(matches)
    return found


def _table(path: Path) -> dict[str, dict[str, list[str]]]:
    """Rows of split, video and optionally role, under a header that names them, or one of DAVIS's `ImageSets`."""
    with reading(path, "the splits", csv.Error):
        lines = read_small(path, "the splits").decode("utf-8-sig").splitlines()
        for at, line in enumerate(lines):
            for separator in ",;\t|":
                header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
                if {"split", "video"} <= set(header):
                    return _group(path, csv.DictReader(lines[at + 1 :], header, delimiter=separator), at + 1)
    if path.suffix.lower() == ".txt":  # A name on each line, or in DAVIS 2016 the paths of a frame and its mask.
        names = (
            frame[1] if (frame := _DAVIS_FRAME.match(line)) else line for line in filter(None, map(str.strip, lines))
        )
        return {path.stem: {"test": list(dict.fromkeys(names))}}
    raise GraphmodError(f"{path}: found no header row with the columns `split` and `video`")


def _group(path: Path, rows: "csv.DictReader[str]", above: int) -> dict[str, dict[str, list[str]]]:
    splits: dict[str, dict[str, list[str]]] = {}
    for row in rows:
        name, video, role = ((row.get(column) or "").strip() for column in ("split", "video", "role"))
        if name and video:
            splits.setdefault(name, {}).setdefault(role or "test", []).append(video)
        elif name or video:
            raise GraphmodError(f"{path}: line {above + rows.line_num} needs both a split and a video")
    return splits
