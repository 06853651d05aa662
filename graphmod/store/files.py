"""Whole files, written so that a reader never sees half of one."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from graphmod.errors import GraphmodError
from graphmod.places import files_under, is_remote, storage_errors
from graphmod.store.lock import check_lease

PARTIAL = re.compile(r"(.*/)?\.[0-9a-f]{32}\.partial")
"""The name of a local file while it is being written. Only a killed command leaves one behind."""
_S3_REQUESTS = 32
"""Objects that are moved or removed at once."""


@contextmanager
def writing(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once it is complete. A `durable` one also survives a power cut."""
    with storage_errors(f"{path}: cannot write"):
        if is_remote(path):  # An open S3 file would upload what it has on any error. This sends all or nothing.
            with tempfile.NamedTemporaryFile() as local:
                yield local
                local.flush()
                check_lease(path, renew=durable)
                remote: Any = path
                remote.fs.put_file(local.name, remote.path)
            return
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file)
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def move_files(source: Path, target: Path, names: Collection[str]) -> None:
    """Move files, given by their paths within one folder, to the same paths within another."""
    if is_remote(source):
        _on_s3(target, names, lambda fs, name: fs.cp_file(str(source / name), str(target / name)))
        remove_files(source, names)
        return
    for folder in {name.rpartition("/")[0] for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        try:
            os.replace(f"{source}/{name}", f"{target}/{name}")  # noqa: PTH105 (faster than making two Paths)
        except OSError:  # The target's folder may be a link to another disk.
            with (source / name).open("rb") as old, writing(target / name) as new:
                shutil.copyfileobj(old, new)
            (source / name).unlink()


def remove_files(folder: Path, names: Collection[str]) -> None:
    """Remove files, given by their paths within a folder, and the folders below it that this leaves empty."""
    if is_remote(folder):  # `unlink` would take a name with brackets in it for a pattern.
        _on_s3(folder, names, lambda fs, name: fs.rm_file(str(folder / name)))
        return
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for parent in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


def remove_folder(folder: Path) -> None:
    """Remove a folder that holds nothing but graphmod's scratch files."""
    if is_remote(folder):
        remove_files(folder, files_under(folder))
    else:
        shutil.rmtree(folder, ignore_errors=True)


def _on_s3(folder: Any, names: Collection[str], request: Callable[[Any, str], object]) -> None:
    def send(name: str) -> None:
        check_lease(folder)
        request(folder.fs, name)

    with ThreadPoolExecutor(_S3_REQUESTS) as threads:
        list(threads.map(send, names))


def read_if_present(path: Path) -> bytes | None:
    """A small file, or None if there is none. A failure to find out is an error."""
    with storage_errors(f"{path}: cannot read"):
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None


def write_bytes(path: Path, data: bytes, durable: bool = False) -> None:
    with writing(path, durable) as file:
        file.write(data)


def write_table(path: Path, table: pa.Table) -> None:
    text = [field.name for field in table.schema if field.name in ("video", "class", "kind")]
    with writing(path) as file:
        pq.write_table(table, file, compression="lz4", use_dictionary=text, write_page_checksum=True)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """A table that graphmod wrote. A damaged one is removed, so that the next run rebuilds it."""
    with _parquet(path) as file:
        return file.read(columns, use_threads=False)


def count_rows(path: Path) -> int:
    with _parquet(path) as file:
        return file.metadata.num_rows


class _Source:
    """A file for Arrow to read. Arrow reports bad bytes as an OSError, so a failed read must look different."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file, self.seek, self.tell, self.closed = path, file, file.seek, file.tell, False

    def read(self, size: int = -1) -> bytes:
        with storage_errors(f"{self._path}: cannot read"):
            return self._file.read(size)


class _BadTableError(GraphmodError):
    """A table is missing, or its bytes arrived and are wrong."""


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    with storage_errors(f"{path}: cannot read"):
        try:
            with path.open("rb") as file:
                try:  # Reading ahead takes a thread of Arrow's, which can abort a process that ends soon after.
                    yield pq.ParquetFile(_Source(path, file), page_checksum_verification=True, pre_buffer=False)
                except (OSError, pa.ArrowInvalid) as error:
                    remove_files(path.parent, [path.name])
                    raise _BadTableError(
                        f"{path}: was damaged and has been removed; repeat the command that made it"
                    ) from error
        except FileNotFoundError as error:
            raise _BadTableError(f"{path}: is missing; repeat the command that made it") from error


def is_whole(path: Path) -> bool:
    """Whether a Parquet file is there with its footer, which a cut-off file lacks. If that is unknown, it raises."""
    try:
        count_rows(path)
    except _BadTableError:
        return False
    return True


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Named arrays as a one-row Parquet file, so that they are checked like every other table."""
    packed = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    write_table(path, pa.table({"arrays": pa.array([packed], pa.large_binary())}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(read_table(path)["arrays"][0].as_py())
