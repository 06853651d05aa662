"""What runs inside a Ray worker."""

import os
from collections.abc import Callable
from typing import Any

import cv2
import ray

from graphmod.cluster.loopback import REAL_HOME
from graphmod.errors import GraphmodError


class Worker:
    """Holds the latest job, so that what a job loads is loaded once per worker."""

    def __init__(self) -> None:
        if REAL_HOME in os.environ:
            os.environ["HOME"] = os.environ[REAL_HOME]  # Model caches live there.
        cv2.setNumThreads(1)  # Ray caps torch and BLAS through OMP_NUM_THREADS, which OpenCV ignores.
        self._reference: ray.ObjectRef | None = None
        self._job: Callable[[Any], Any] | None = None

    def ready(self) -> None:
        """Returns once the worker has been placed and has started."""

    def run(self, job_ref: list[ray.ObjectRef], item: Any) -> Any:
        """`job(item)`, or the error that users should read.

        `job_ref` is a list of one reference to the job. Ray would fetch a bare reference anew for every call.
        """
        if self._job is None or job_ref[0] != self._reference:
            self._job = None
            self._job, self._reference = ray.get(job_ref[0]), job_ref[0]
        try:
            return self._job(item)
        except GraphmodError as error:
            return error
