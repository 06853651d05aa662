"""Keep two commands from using one workspace at once."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graphmod.errors import BusyError, GraphmodError
from graphmod.places import is_remote, storage_errors

LEASE = 15.0
"""Seconds after which a lock on S3 that is not being renewed belongs to a dead process."""
_NAME = ".graphmod.lock"
_leases: list["_Lease"] = []
"""Those that this process holds."""


@contextmanager
def locked(root: Path) -> Iterator[None]:
    if is_remote(root):
        with _Lease(root).held():
            yield
        return
    lock = FileLock(root / _NAME)  # The system releases it if this process dies.
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise _busy(root) from None
    try:
        yield
    finally:
        lock.release()


def check_lease(path: Path, renew: bool = False) -> None:
    """Raise, ahead of a change to `path` on S3, if this process has lost the lock on its workspace.

    S3 is asked only if the lease may have run out, or with `renew`.
    """
    for lease in _leases:
        if f"{path}/".startswith(f"{str(lease.root).rstrip('/')}/") and (renew or not lease.is_fresh()):
            lease.renew()


def _busy(root: Path) -> GraphmodError:
    return BusyError(f"{root}: another graphmod command is using it")


class _Lease:
    """S3 has no locks, but it has conditional writes. The holder keeps rewriting an object to show that it lives."""

    def __init__(self, root: Any) -> None:
        self.root, self._object, self._owner = root, root / _NAME, uuid.uuid4().hex
        self._renewed = 0.0
        self._renewing = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with storage_errors(f"{self.root}: cannot lock it"):
            if tag := self._holder()[1]:
                time.sleep(LEASE)
            if not self._take(tag):
                raise _busy(self.root)
        done = threading.Event()
        renewer = threading.Thread(target=self._keep, args=(done,), daemon=True)
        renewer.start()
        _leases.append(self)
        try:
            yield
        finally:
            _leases.remove(self)
            done.set()
            renewer.join()
            with suppress(GraphmodError), storage_errors(self.root):  # A lease that stays behind runs out.
                if self._holder()[0]:
                    self.root.fs.rm_file(self._object.path)

    def is_fresh(self) -> bool:
        """Whether it is too early for anyone to have taken over. The wall clock also counts a laptop's sleep."""
        return 0 <= time.time() - self._renewed < LEASE / 2

    def renew(self) -> None:
        with self._renewing, storage_errors(f"{self.root}: cannot renew its lock"):
            is_ours, tag = self._holder()
            if not (is_ours and self._take(tag)):
                self._renewed = 0.0
                raise GraphmodError(f"{self.root}: another command has taken over its lock, so this one stops")

    def _keep(self, done: threading.Event) -> None:
        while not done.wait(LEASE / 5):
            with suppress(GraphmodError):  # The next write asks again, and reports it.
                self.renew()

    def _holder(self) -> tuple[bool, str]:
        """Whether the object is ours, and its ETag, which is empty if there is no object."""
        try:
            found = self._call("head_object")
        except FileNotFoundError:
            return False, ""
        return found["Metadata"].get("owner") == self._owner, found["ETag"]

    def _take(self, tag: str) -> bool:
        """Rewrite the object, unless someone else has since it had this ETag."""
        started, condition = time.time(), {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        try:
            self._call("put_object", Body=uuid.uuid4().bytes, Metadata={"owner": self._owner}, **condition)
        except OSError:
            is_ours, now = self._holder()
            if now == tag:  # No one came first: the write itself failed.
                raise
            if not is_ours:  # If it is, the write went through and only its answer was lost.
                return False
        self._renewed = started
        return True

    def _call(self, method: str, **arguments: Any) -> Any:
        bucket, key, _ = self.root.fs.split_path(self._object.path)
        return self.root.fs.call_s3(method, Bucket=bucket, Key=key, **arguments)
