"""Settings of this process that Ray reads, changed for the length of a block."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables. Afterwards they, and any that Ray set meanwhile, are as before."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def redirected(name: str, handler: logging.Handler) -> Iterator[None]:
    """Send a logger's records to `handler` and nowhere else."""
    logger = logging.getLogger(name)
    before, logger.handlers, logger.propagate = (logger.handlers, logger.propagate), [handler], False
    try:
        with closing(handler):
            yield
    finally:
        logger.handlers, logger.propagate = before
