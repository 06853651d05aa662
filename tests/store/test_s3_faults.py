"""Storage faults, on a real S3 server. A fault is one request that fails; all others reach the server."""

import time
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.places import place
from graphmod.store import files, lock
from graphmod.store.workspace import Workspace
from tests.helpers import contents, short_clip


@pytest.fixture
def root(s3, request):
    return place(f"{s3}/{request.node.originalname}", changing=True)


@contextmanager
def failing(method, error):
    """While the block runs, requests of one kind raise `error`."""
    from s3fs import S3FileSystem

    real = S3FileSystem._call_s3

    async def call(self, name, *arguments, **options):
        if name == method:
            raise error
        return await real(self, name, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(S3FileSystem, "_call_s3", call)
        patch.setattr(S3FileSystem, "retries", 1)
        yield


def test_a_timeout_is_not_taken_for_damage(root):
    files.write_table(path := root / "table.parquet", table := pa.table({"a": [1, 2, 3]}))
    for read in (files.read_table, files.is_whole):
        with failing("get_object", TimeoutError()), pytest.raises(GraphmodError, match=r"cannot read: .*Timeout"):
            read(path)
    assert files.read_table(path) == table
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(GraphmodError, match="was damaged"):
        files.read_table(path)
    assert not path.exists()


def test_an_interrupted_upload_leaves_a_whole_object(root, monkeypatch):
    from s3fs import S3File

    def write_half(file, data, write=S3File.write):
        write(file, data[:2])
        raise KeyboardInterrupt

    files.write_bytes(path := root / "file", b"old")
    with failing("put_object", PermissionError()), pytest.raises(GraphmodError, match="cannot write"):
        files.write_bytes(path, b"new")
    with pytest.raises(KeyboardInterrupt), files.writing(path) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    monkeypatch.setattr(S3File, "write", write_half)  # Closing an S3 file uploads whatever it has been given.
    with suppress(KeyboardInterrupt):
        files.write_bytes(path, b"new")
    assert path.read_bytes() in (b"old", b"new")


def test_the_clients_own_errors_are_one_line(root, tmp_path):
    from botocore.exceptions import EndpointConnectionError

    clip, error = short_clip(tmp_path / "a.mp4"), EndpointConnectionError(endpoint_url="there")
    Workspace(root, create=True)
    commands = [lambda: graphmod.detect(clip, root), lambda: graphmod.sweep(root), lambda: graphmod.status(root)]
    for method, command in zip(("put_object", "list_objects_v2", "head_object"), commands, strict=True):
        with failing(method, error), pytest.raises(GraphmodError, match="Could not connect"):
            command()


def test_a_lock_keeps_others_out_until_its_holder_dies(root, monkeypatch):
    monkeypatch.setattr(lock, "LEASE", 0.5)
    with lock.locked(root), pytest.raises(GraphmodError, match="another graphmod command"), lock.locked(root):
        pass
    (root / ".graphmod.lock").write_bytes(b"left by a dead process")
    with lock.locked(root):
        assert (root / ".graphmod.lock").read_bytes() != b"left by a dead process"


def test_a_command_that_lost_its_lease_stops_writing_and_one_that_kept_it_goes_on(root, monkeypatch):
    monkeypatch.setattr(lock, "LEASE", 0.3)
    with Workspace(root, create=True).locked() as workspace:
        with failing("put_object", ConnectionResetError()):
            time.sleep(0.3)
        workspace.save()
        (root / ".graphmod.lock").write_bytes(b"another command's")
        for write in (workspace.save, lambda: files.write_bytes(root / "masks/a/bin000001.png", b"")):
            with pytest.raises(GraphmodError, match="taken over its lock"):
                write()
    assert (root / ".graphmod.lock").read_bytes() == b"another command's"
    assert not (root / "masks").exists()


def test_a_folder_on_s3_grows_like_a_local_one(root, tmp_path):
    first, second = short_clip(tmp_path / "a[1].mp4"), short_clip(tmp_path / "a1.mp4", 8)
    for folder in (root, tmp_path / "local"):
        for clip, end in ((second, None), (first, None), (first, 0.3)):
            graphmod.detect(clip, folder, outputs=["masks", "mot"], end=end)
    root.fs.get(root.path, str(tmp_path / "fetched"), recursive=True)
    fetched, local = (contents(tmp_path / name, "masks", "videos", "events.csv") for name in ("fetched", "local"))
    assert fetched == local
    assert len(fetched) == 16 + 8 + 2 + 1
    assert not [name for name in contents(tmp_path / "fetched") if "staging" in name]
