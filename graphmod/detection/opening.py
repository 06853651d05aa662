"""Open a workspace for one command: lock it, settle its settings and give it a runner."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import platformdirs

from graphmod.cluster.runner import RayRunner
from graphmod.config import NODE_SETTINGS, merge, resolve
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
    with Workspace(place(work, changing=True), create=datasets is not None).locked() as workspace, ExitStack() as stack:
        manifest = workspace.manifest
        if datasets is None:
            before, manifest.settings = workspace.config, merge(manifest.settings, given)
            for name in (*NODE_SETTINGS, "scenes"):
                if getattr(before, name) != getattr(workspace.config, name):
                    raise GraphmodError(f"setting {name}: changes the nodes, so give it to `graphmod run` or `nodes`")
        else:
            manifest.settings, manifest.datasets = given, [str(absolute(path)) for path in places(datasets)]
        if ray == OFF:
            yield workspace, InProcess()
        else:
            root = workspace.paths.root
            log = (platformdirs.user_log_path("graphmod") if is_remote(root) else root / "logs") / "ray.log"
            shared = [workspace.paths.manifest_file, *places(manifest.datasets if datasets is not None else [])]
            yield workspace, stack.enter_context(RayRunner(ray, workspace.config.cluster, log, shared))
        workspace.save()


def _given_part(value: Any, given: Any) -> Any:
    """A section without the defaults that validation filled in."""
    return {name: value[name] for name in given} if isinstance(given, Mapping) else value
