"""Where the cache lies, which part of it this run may write, and how to use it without losing an item to pruning."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from abreast.cache import cleanup, running
from abreast.cache.cleanup import remove
from abreast.schema.errors import InputError

__all__ = ["SECTIONS", "lock", "make_folder", "remove", "root", "scopes", "use"]

SECTIONS = {
    "entries": "products",
    "downloads": "downloads",
    "hub": "notes",
    "urls": "notes",
    "digests": "notes",
    "bisections": "bisections",
}
"""The folders of a namespace, and what `abreast cache` calls their items."""

_prepared: set[tuple[Path, Path]] = set()


def root() -> Path:
    return Path(os.environ.get("ABREAST_CACHE") or user_cache_path("abreast")).resolve()


def scopes() -> list[Path]:
    """The namespaces that this run reads. It writes to the first. A trusted run never reads a pull request's.

    From here on this process is a running job, and what it writes or passes to `use` stays until it ends.
    """
    cache = root()
    found = [cache / "trusted"]
    if name := os.environ.get("ABREAST_CACHE_SCOPE"):
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f'ABREAST_CACHE_SCOPE cannot be "{name}". Use letters, digits and hyphens, as in pr-12.')
        found.insert(0, cache / "scopes" / name)
    job = running.join(cache).folder
    if (job, found[0]) not in _prepared:
        make_folder(found[0])
        for section in SECTIONS:
            make_folder(found[0] / section)
        _prepared.add((job, found[0]))
    return found


def use(item: Path) -> bool:
    """Call this before reading an item of any namespace. It then stays until this process ends. False if it is gone."""
    return running.mark_used(root(), item)


def make_folder(folder: Path) -> None:
    """Make a writable folder in the cache, whatever stray file or read-only folder is in the way. It counts as used."""
    cache = root()
    running.join(cache)
    with running.exclusively(cache):
        cleanup.make_folder(folder, cache)
        os.utime(folder)


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Make a folder in the cache, and keep other jobs out of it."""
    make_folder(folder)
    cleanup.repair_file(folder / running.LOCK_NAME)
    with FileLock(folder / running.LOCK_NAME):
        yield
