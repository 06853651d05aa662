"""Search spaces of `graphmod tune`: for each setting, a list of choices or a range."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import optuna

from graphmod.config import PerSplit, read_yaml, resolve, setting
from graphmod.errors import GraphmodError

Space = dict[str, list[Any] | dict[str, Any]]
"""By dotted name: choices, or {"low": .., "high": .., "log": ..}."""
_DEFAULT: Space = {
    "graph.k": {"low": 5, "high": 60, "log": True},
    "spline.epsilon": {"low": 0.01, "high": 5.0, "log": True},
    "spline.beta": [1, 2],
    "gcn.layers": [1, 2, 3],
    "gcn.width": {"low": 8, "high": 64, "log": True},
    "gcn.dropout": {"low": 0.0, "high": 0.7},
    "gcn.learning_rate": {"low": 2e-3, "high": 5e-2, "log": True},
    "gcn.weight_decay": {"low": 1e-5, "high": 5e-2, "log": True},
    "gcn.normalize": ["none", "columns"],
    "inductive.learning_rate": {"low": 1e-4, "high": 4e-3, "log": True},
}
_LEARNERS = ("spline", "gcn", "inductive")


def search_space(given: Path | Mapping[str, Any] | None, learners: Sequence[str]) -> Space:
    """The space in a file or a mapping, or else the default one. Unless it names learners, all `learners` are tried."""
    if given is None:
        return {"learners": list(learners)} | _DEFAULT
    listed = given if isinstance(given, Mapping) else read_yaml(given, "the search space")
    try:
        if not isinstance(listed, Mapping) or not listed:
            raise GraphmodError("expected lines such as `graph.k: [10, 30]` or `gcn.width: {low: 8, high: 64}`")
        return {"learners": list(learners)} | {name: _checked(name, values) for name, values in _dotted(listed).items()}
    except GraphmodError as error:
        raise GraphmodError(f"{'space' if listed is given else given}: {error}") from error


def suggest(space: Space, trial: optuna.Trial) -> None:
    """Draw a trial's learner, and then the settings that that learner reads."""
    learner = trial.suggest_categorical("learners", list(space["learners"]))
    idle = {*_LEARNERS, *["graph"] * (learner == "inductive"), *["learner_options"] * (learner in _LEARNERS)} - {
        learner
    }
    for name, values in space.items():
        if name == "learners" or name.partition(".")[0] in idle:
            continue
        if isinstance(values, list):
            trial.suggest_categorical(name, values)
        else:
            (trial.suggest_int if isinstance(values["low"], int) else trial.suggest_float)(name, **values)


def _dotted(listed: Mapping[Any, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in listed.items():
        name = str(name).strip().lower().replace("-", "_")
        is_section = isinstance(value, Mapping) and "." not in name
        flat |= {f"{name}.{inner}": one for inner, one in value.items()} if is_section else {name: value}
    return flat


def _checked(name: str, values: Any) -> list[Any] | dict[str, Any]:
    """The values as the setting's own type. Each must be one that the setting allows."""

    def typed(value: Any) -> Any:
        if not isinstance(value, str | int | float):
            raise GraphmodError(f"setting {name}: {value!r} is not a number or a word")
        config = resolve(setting(name, value))
        if name.partition(".")[0] not in get_args(PerSplit):
            raise GraphmodError(f"setting {name}: cannot differ between splits; search it with graphmod.trainable")
        own = reduce(lambda part, key: part[key], name.split("."), config.model_dump())
        return own[0] if isinstance(own, tuple) else own

    if not isinstance(values, Mapping):
        if not (choices := values if isinstance(values, list) else [values]):
            raise GraphmodError(f"setting {name}: has no choices")
        return [typed(choice) for choice in choices]
    if set(values) - {"log"} != {"low", "high"}:
        raise GraphmodError(f"setting {name}: a range has `low`, `high` and perhaps `log`, not {list(values)}")
    low, high, log = typed(values["low"]), typed(values["high"]), values.get("log", False)
    if isinstance(low, str) or isinstance(high, str) or low > high or log not in (True, False) or (log and low <= 0):
        raise GraphmodError(f"setting {name}: needs numbers with low <= high, and above 0 if `log` is true")
    return {"low": low, "high": high, "log": log}
