"""Open a workspace for one command: lock it, settle its settings and give it a runner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from graphmod.cluster.runner import RayRunner
from graphmod.config import merge, resolve
from graphmod.errors import GraphmodError
from graphmod.runner import InProcess, Runner
from graphmod.store.workspace import Workspace

Place = str | PathLike[str]
Paths = Place | Sequence[Place]
_NODE_SETTINGS = ("segmenter", "segmenter_options", "features", "scenes")


def as_paths(given: Paths) -> list[Path]:
    return [Path(place) for place in ([given] if isinstance(given, str | PathLike) else given)]


@contextmanager
def opened(
    work: Place, ray: str | None, settings: Mapping[str, Any], datasets: Paths | None = None
) -> Iterator[tuple[Workspace, Runner]]:
    """With `datasets`, the workspace is made if need be and starts from `settings`. Without, they amend its own."""
    config = resolve(settings)
    given = config.model_dump(mode="json", include=set(merge(settings)))
    given = {name: _given_part(value, settings[name]) for name, value in given.items()}
    if config.splits:
        given["splits"] = str(config.splits.absolute())
    with Workspace(Path(work), create=datasets is not None).locked() as workspace, ExitStack() as stack:
        manifest = workspace.manifest
        if datasets is None:
            before, manifest.settings = workspace.config, merge(manifest.settings, given)
            for name in _NODE_SETTINGS:
                if getattr(before, name) != getattr(workspace.config, name):
                    raise GraphmodError(f"setting {name}: changes the nodes, so give it to `graphmod run` or `nodes`")
        else:
            manifest.settings, manifest.datasets = given, [str(path.absolute()) for path in as_paths(datasets)]
        log = workspace.paths.logs / "ray.log"
        yield workspace, stack.enter_context(RayRunner(ray, workspace.config.cluster, log)) if ray else InProcess()
        workspace.save()


def _given_part(value: Any, given: Any) -> Any:
    """A section without the defaults that validation filled in."""
    return {name: value[name] for name in given} if isinstance(given, Mapping) else value
