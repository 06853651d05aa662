"""From what was typed to settings. Whatever was typed and can have no effect is refused."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

from graphmod.errors import GraphmodError

if TYPE_CHECKING:
    from graphmod.config import Config

_USED_BY = {
    "detect": ("preset", "segmenter", "segmenter_options", "proposer", "features", "device", "cluster"),
    "train": ("graph.k", "spline.epsilon", "inductive", "seed"),
}
"""The settings and sections that these commands read. The others store every setting for the later stages."""
_SOLVING = ("run", "sweep", "report", "tune")


class StrictCommand(TyperCommand):
    """Refuses a flag that is typed twice, where the parser would quietly keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        for option in typed:
            if typed.count(option) > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise GraphmodError(f"{option.opts[0]} is given more than once, and only one can have an effect")
        return super().parse_args(ctx, args)


def settings_of(command: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in a command's arguments: those of the config file, overruled by `--set` and by flags."""
    from graphmod.config import merge, read_settings, resolve, setting
    from graphmod.places import place
    from graphmod.store.workspace import Workspace

    typed = _typed(arguments)
    from_file = read_settings(arguments["config"]) if arguments["config"] else {}
    settings = merge(from_file, *(setting(name, value) for name, value in typed.items()))
    is_stage = typed and command in _SOLVING and "work" in arguments
    stored = Workspace(place(arguments["work"], changing=True)).manifest.settings if is_stage else {}
    config = resolve(merge(stored, settings))
    for name in typed:
        if reason := _why_idle(name, command, config, arguments.get("ray")):
            raise GraphmodError(f"setting {name}: has no effect on `graphmod {command}`{reason}")
    return settings


def _typed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The settings on the command line, by their dotted names."""
    import yaml

    from graphmod.config import Config

    pairs = [(name, value) for name, value in arguments.items() if name in Config.model_fields and value is not None]
    if engine := arguments.get("engine"):
        pairs.append(("graph.engine", engine))
    if path := arguments.get("instances"):
        is_coco = path.is_file() or next(path.rglob("*.[jJ][sS][oO][nN]"), None)
        pairs += [("segmenter", "coco" if is_coco else "png"), ("segmenter_options.path", str(path.absolute()))]
    for assignment in arguments["assignments"] or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            value = text
        if not equals or value is None:
            raise GraphmodError(f"--set {assignment}: expected NAME=VALUE")
        is_section = isinstance(value, dict) and value and "." not in name
        pairs += [(f"{name}.{inner}", one) for inner, one in value.items()] if is_section else [(name, value)]
    typed: dict[str, Any] = {}
    for name, value in pairs:
        if str(typed.setdefault(name, value)) != str(value):
            raise GraphmodError(f"setting {name}: is given as both {typed[name]} and {value}; leave one out")
    return typed


def _why_idle(name: str, command: str, config: "Config", ray: str | None) -> str | None:
    """The end of a sentence that says why a setting can change nothing, or None if it can."""
    section, used = name.partition(".")[0], _USED_BY.get(command)
    if used and name not in used and section not in used:
        return f", which takes only {', '.join(used)}"
    if section == "cluster" and ray == "off":
        return " with --ray off"
    if command == "detect" and name == "device" and config.device == "cuda" and config.segmenter == "motion":
        return " with the fast preset, which runs on the CPU"
    if command in _SOLVING and not config.per_split:
        if name == "graph.track_weight" and config.features == "paper":
            return " with the paper's features, which have no tracks"
        if section in ("gcn", "spline", "inductive") and section not in config.learners:
            return f" unless {section} is among the learners"
        if section == "learner_options" and not any(":" in learner for learner in config.learners):
            return " unless a class of your own is among the learners"
    return None
