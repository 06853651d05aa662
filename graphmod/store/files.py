"""Whole files, written so that a reader never sees half of one."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from graphmod.errors import GraphmodError
from graphmod.places import is_remote


@contextmanager
def writing(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once it is complete. A `durable` one also survives a power cut."""
    try:
        if is_remote(path):  # An object appears whole or not at all, once its upload is closed.
            with tempfile.SpooledTemporaryFile(1 << 26) as spooled:
                yield spooled
                spooled.seek(0)
                with path.open("wb") as upload:
                    shutil.copyfileobj(spooled, upload)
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
    except OSError as error:
        raise GraphmodError(f"{path}: cannot write: {error.strerror or error}") from error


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


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            # Reading ahead takes a thread of Arrow's, which can abort a process that ends soon after.
            yield pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
    except FileNotFoundError as error:
        raise GraphmodError(f"{path}: is missing; repeat the command that made it") from error
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None):  # The system failed, not the file.
            raise GraphmodError(f"{path}: cannot read: {error}") from error
        path.unlink(missing_ok=True)
        raise GraphmodError(f"{path}: was damaged and has been removed; repeat the command that made it") from error


def is_whole(path: Path) -> bool:
    """Whether a Parquet file is there with its footer, which a cut-off file lacks."""
    try:
        with path.open("rb") as file:
            pq.read_metadata(file)
    except (OSError, pa.ArrowInvalid):
        return False
    return True


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Named arrays as a one-row Parquet file, so that they are checked like every other table."""
    packed = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    write_table(path, pa.table({"arrays": pa.array([packed], pa.large_binary())}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(read_table(path)["arrays"][0].as_py())
