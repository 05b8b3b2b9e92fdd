"""A store keyed by content that keeps itself under a size limit, and scratch folders that clean up after themselves."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from abreast.cache import cleanup, places, prune, running

__all__ = ["scratch"]


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that goes when the block ends, and then the cache is pruned to its limit.

    If the process is killed, the next call removes the folder.
    """
    root = places.root()
    running.join(root)
    limit = prune.size_limit(root)
    _prune_at_exit(root, limit)
    held = running.claim(root, running.SCRATCH)
    work = held.folder / "work"
    try:
        work.mkdir()
        yield work
    finally:
        cleanup.try_to_remove(work)  # This may take long, so other jobs are not made to wait for it.
        running.release(root, held)
    prune.keep_within(root, limit)


@cache
def _prune_at_exit(root: Path, limit: int) -> None:
    """What a process has used outlives its scratch folders, as a suite from git must. At its end, that may go too."""

    def finish() -> None:
        running.leave(root)
        if root.exists():
            prune.keep_within(root, limit, is_last_chance=True)

    atexit.register(finish)
