"""Open a workspace for one command: lock it, settle its settings and give it a runner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import platformdirs

from graphmod.cluster.runner import RayRunner
from graphmod.config import NODE_SETTINGS, Config, merge, resolve
from graphmod.errors import GraphmodError
from graphmod.places import Place, Places, absolute, is_remote, place, places
from graphmod.runner import InProcess, Runner
from graphmod.store.workspace import Workspace

OFF = "off"
"""The Ray address that means "work in this process"."""


@contextmanager
def opened(
    work: Place, ray: str, settings: Mapping[str, Any], datasets: Places | None = None
) -> Iterator[tuple[Workspace, Runner]]:
    """With `datasets`, the workspace is made if need be and starts from `settings`. Without, they amend its own."""
    config = resolve(settings)
    given = config.model_dump(mode="json", include=set(merge(settings)))
    given = {name: _given_part(value, settings[name]) for name, value in given.items()}
    if config.splits:
        given["splits"] = str(config.splits.absolute())
    with Workspace(place(work, changing=True), create=datasets is not None).locked() as workspace:
        manifest = workspace.manifest
        if datasets is None:
            if manifest.detections and not manifest.videos:
                raise GraphmodError(f"{workspace.paths.root}: holds no experiment; begin one with `graphmod run`")
            before, manifest.settings = workspace.config, merge(manifest.settings, given)
            for name in (*NODE_SETTINGS, "scenes"):
                if getattr(before, name) != getattr(workspace.config, name):
                    raise GraphmodError(f"setting {name}: changes the nodes, so give it to `graphmod run` or `nodes`")
        else:
            manifest.settings, manifest.datasets = given, [str(absolute(path)) for path in places(datasets)]
        shared = places(manifest.datasets if datasets is not None else [])
        with runner_for(workspace, ray, workspace.config, shared) as runner:
            yield workspace, runner
        workspace.save()


def runner_for(
    workspace: Workspace, ray: str, config: Config, inputs: Sequence[Path]
) -> AbstractContextManager[Runner]:
    """A runner whose workers can see the workspace and the `inputs`. `ray` is `off`, `local` or an address."""
    if ray == OFF:
        return nullcontext(InProcess())
    return RayRunner(ray, config.cluster, ray_log(workspace), [workspace.paths.manifest_file, *map(absolute, inputs)])


def ray_log(workspace: Workspace) -> Path:
    root = workspace.paths.root
    return (platformdirs.user_log_path("graphmod") if is_remote(root) else root / "logs") / "ray.log"


def _given_part(value: Any, given: Any) -> Any:
    """A section without the defaults that validation filled in."""
    return {name: value[name] for name in given} if isinstance(given, Mapping) else value
