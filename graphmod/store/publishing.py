"""Replace a video's masks and other outputs: only once the new ones are whole, and never another's files."""

import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from graphmod.errors import GraphmodError, InputError
from graphmod.places import files_under, storage_errors
from graphmod.store.files import PARTIAL, move_files, remove_files, remove_folder
from graphmod.store.layout import Layout, mask_name
from graphmod.store.manifest import Footage, Results
from graphmod.store.workspace import Workspace


def results_of(video: Footage, **written: object) -> Results:
    return Results.model_validate(video.model_dump(include=set(Footage.model_fields)) | written)


def result_files(name: str, results: Results) -> set[str]:
    """The paths, within the workspace, of what was written for a video."""
    masks = {f"masks/{name}/{mask_name(index)}" for start, stop in results.masks for index in range(start, stop)}
    return masks | {f"videos/{name}/{file}" for file in results.files}


def present_files(paths: Layout, name: str) -> set[str]:
    """The paths, within the workspace, of all that lies in a video's folders."""
    return {f"{top}/{name}/{file}" for top in ("masks", "videos") for file in files_under(paths.root / top / name)}


@contextmanager
def staging(workspace: Workspace) -> Iterator[Layout]:
    """An empty layout to write new results to. What has not been published when the block ends is removed."""
    paths, own = workspace.paths, uuid.uuid4().hex  # A killed command's workers may still be writing to theirs.
    try:
        yield Layout(paths.staging / own)
    finally:
        with suppress(GraphmodError), storage_errors(paths.staging):  # The next command tries again.
            remove_folder(paths.staging)


def require_replaceable(workspace: Workspace, name: str, new: Results, inputs: Collection[str] = ()) -> None:
    """Raise if publishing would touch a file that graphmod did not write, or one of the command's `inputs`."""
    root, present = workspace.paths.root, present_files(workspace.paths, name)
    own = result_files(name, workspace.manifest.results.get(name, Results())) & present
    if foreign := (result_files(name, new) & present) - own:
        raise InputError(f"{root / min(foreign)}: was not written by graphmod; move it away")
    inside = (source.removeprefix(f"{root.resolve()}/") for source in inputs)
    for source in (source for source in inside if source.startswith((f"masks/{name}", f"videos/{name}/"))):
        if any(f"{file}/".startswith(f"{source}/") for file in own):
            raise InputError(f"{root / source}: is an input, and new results for {name} would replace it")


def publish(workspace: Workspace, staged: Layout, new: Mapping[str, Results]) -> None:
    """Move videos' staged files into place, and remove those of their earlier results that are left over.

    The caller saves the manifest afterwards, with its own changes.
    """
    root, results = workspace.paths.root, workspace.manifest.results
    for name in new:  # If the command is killed from here on, both the old and the new files are graphmod's.
        old = results.get(name) or new[name].model_copy(update={"events": [], "tracks": []})
        both = {"masks": sorted({*old.masks, *new[name].masks}), "files": sorted({*old.files, *new[name].files})}
        results[name] = old.model_copy(update=both)
    workspace.save()
    for name in new:
        wanted, partials = (
            result_files(name, new[name]),
            filter(PARTIAL.fullmatch, present_files(workspace.paths, name)),
        )
        move_files(staged.root, root, wanted & present_files(staged, name))
        remove_files(root, (result_files(name, results[name]) - wanted).union(partials))
        results[name] = new[name]
