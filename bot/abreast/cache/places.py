"""Where the cache lies, and which part of it this run may write."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from abreast.schema.errors import InputError


def root() -> Path:
    return Path(os.environ.get("ABREAST_CACHE") or user_cache_path("abreast")).resolve()


def scopes() -> list[Path]:
    """The namespaces that this run reads. It writes to the first. A trusted run never reads a pull request's."""
    trusted = root() / "trusted"
    scope = os.environ.get("ABREAST_CACHE_SCOPE")
    if not scope:
        return [trusted]
    if not re.fullmatch(r"\w[\w.-]*", scope):
        raise InputError(f'ABREAST_CACHE_SCOPE cannot be "{scope}". Use letters, digits and hyphens, as in pr-12.')
    return [root() / "scopes" / scope, trusted]


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that goes when the block ends. If the process is killed, the next call removes it."""
    home = root() / "scratch"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(root() / "scratch.lock"):
        for left in [path for path in home.iterdir() if not _in_use(path)]:
            shutil.rmtree(left, ignore_errors=True)
        folder = home / secrets.token_hex(6)
        (folder / "work").mkdir(parents=True)
        lock = FileLock(folder / "lock", thread_local=False)
        lock.acquire()
    try:
        yield folder / "work"
    finally:
        shutil.rmtree(folder / "work", ignore_errors=True)
        with FileLock(root() / "scratch.lock"):
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)


def _in_use(folder: Path) -> bool:
    try:
        with FileLock(folder / "lock", blocking=False):
            return False
    except Timeout:
        return True
