"""Keep two commands from using one workspace at once."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphmod.errors import GraphmodError
from graphmod.places import is_remote

LEASE = 15.0
"""Seconds after which a lock on S3 that is not being renewed belongs to a dead process."""


@contextmanager
def locked(root: Path) -> Iterator[None]:
    path, busy = root / ".graphmod.lock", GraphmodError(f"{root}: another graphmod command is using it")
    if is_remote(root):
        with _leased(path, busy):
            yield
        return
    lock = FileLock(path)  # The system releases it if this process dies.
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise busy from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _leased(path: Any, busy: GraphmodError) -> Iterator[None]:
    """S3 has no locks, but it has conditional writes. The holder keeps rewriting an object to show that it lives."""
    bucket, key, _ = path.fs.split_path(path.path)

    def put(**condition: str) -> str:
        return path.fs.call_s3("put_object", Bucket=bucket, Key=key, Body=uuid.uuid4().bytes, **condition)["ETag"]

    try:
        try:
            tag = path.fs.info(path.path)["ETag"]
        except FileNotFoundError:
            tag = put(IfNoneMatch="*")
        else:
            time.sleep(LEASE)
            tag = put(IfMatch=tag)
    except OSError as error:
        raise busy from error
    done = threading.Event()

    def renew(tag: str) -> None:
        while not done.wait(LEASE / 5):
            with suppress(OSError):
                tag = put(IfMatch=tag)

    renewer = threading.Thread(target=renew, args=(tag,), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        path.unlink(missing_ok=True)
