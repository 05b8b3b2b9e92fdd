"""Which jobs are using a cache, and since when.

A process is a running job from its first use of the cache until it ends. It holds a lock on a folder in
`running-jobs`, whose modification time is its start. Pruning spares all that was used since the oldest start.
"""

import atexit
import math
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from abreast.cache import cleanup

LOCK_NAME = "lock"
SCRATCH = "scratch"
_JOBS = "running-jobs"


@dataclass(frozen=True)
class Claim:
    """A folder that is this process's for as long as it holds the lock."""

    folder: Path
    lock: BaseFileLock


_threads = threading.RLock()
_joined: dict[Path, Claim] = {}


@contextmanager
def exclusively(root: Path) -> Iterator[None]:
    """Starting a job, marking an item as used and removing an item all exclude each other."""
    with _threads:
        cleanup.make_folder(root, root)
        cleanup.repair_file(root / "scratch.lock")
        with FileLock(root / "scratch.lock").acquire(poll_interval=0.005):
            yield


def join(root: Path) -> Claim:
    """Make this process a running job, unless it is one."""
    with _threads:
        if root not in _joined or not _joined[root].folder.exists():
            _joined[root] = claim(root, _JOBS)
            atexit.register(leave, root)
        return _joined[root]


def leave(root: Path) -> None:
    """This process no longer needs anything that it has used."""
    with _threads:
        if held := _joined.pop(root, None):
            release(root, held)


def claim(root: Path, home: str) -> Claim:
    with exclusively(root):
        _clear_abandoned(root, home)
        folder = root / home / secrets.token_hex(6)
        cleanup.make_folder(folder, root)
        lock = FileLock(folder / LOCK_NAME, thread_local=False)
        lock.acquire()
    return Claim(folder, lock)


def release(root: Path, held: Claim) -> None:
    if not held.folder.exists():  # Somebody has deleted the cache, which should stay deleted.
        held.lock.release()
        return
    with exclusively(root):
        held.lock.release()
        cleanup.try_to_remove(held.folder)


def clear_abandoned(root: Path) -> None:
    """Remove what killed jobs left behind."""
    with exclusively(root):
        _clear_abandoned(root, SCRATCH)
        _clear_abandoned(root, _JOBS)


def oldest_start(root: Path) -> float:
    """When the oldest running job began, or infinity if none runs. Call it under `exclusively`."""
    folders = cleanup.children(root / _JOBS) + cleanup.children(root / SCRATCH)
    return min((folder.stat().st_mtime for folder in folders if _is_claimed(folder)), default=math.inf)


def mark_used(root: Path, item: Path) -> bool:
    """Keep the item until this job ends. False if it is not there."""
    job = join(root).folder
    with exclusively(root):
        if not os.path.exists(item):  # noqa: PTH110 - Unlike Path, this takes a folder that may not be entered.
            return False
        try:
            os.utime(item)
        except OSError:
            # A runner may mount the trusted namespace read-only. Then this job counts as no younger than the item.
            start = min(job.stat().st_mtime_ns, item.stat().st_mtime_ns)
            os.utime(job, ns=(start, start))
    return True


def _clear_abandoned(root: Path, home: str) -> None:
    cleanup.make_folder(root / home, root)
    for path in cleanup.children(root / home):
        if not _is_claimed(path):
            cleanup.try_to_remove(path)


def _is_claimed(folder: Path) -> bool:
    lock = folder / LOCK_NAME
    if folder.is_symlink() or lock not in cleanup.children(folder):
        return False
    # A lock that this user may not open is another user's, whose job may be running.
    with suppress(Timeout, PermissionError):
        if lock.is_file():
            cleanup.repair_file(lock)
            with FileLock(lock, blocking=False):
                pass
        return False
    return True
