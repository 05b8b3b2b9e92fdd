"""What the cache holds, and removing the least recently used of it."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from abreast.cache import places
from abreast.schema.errors import InputError
from abreast.schema.units import factor

_HEAD_START_SECONDS = 600  # A job fetches its suites before it has a scratch folder.


@dataclass(frozen=True)
class Item:
    kind: str
    paths: list[Path]
    lock: Path
    size: int
    used: float


def parse_size(text: str) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmgt]i?)?b?\s*", text.lower())
    if found is None:
        raise InputError(f'--prune-to cannot be "{text[:100]}". Write a size, such as 20GB or 500MiB.')
    return int(float(found[1]) * (factor(f"{found[2] or ''}b", "B") or 1))


def items() -> list[Item]:
    """Of every namespace, the least recently used first."""
    scopes = [places.root() / "trusted", *places.root().glob("scopes/*/")]
    return sorted((item for scope in scopes for item in _items_in(scope)), key=lambda item: item.used)


def prune(limit: int) -> list[Item]:
    """Remove items until the rest fit, and give those that went. What a running job may be reading stays."""
    held, removed, since = items(), [], _oldest_running_job()
    excess = sum(item.size for item in held) - limit
    for item in held:
        if excess <= 0:
            break
        with suppress(Timeout, FileNotFoundError), FileLock(item.lock, blocking=False):
            if _used(item.paths[0]) < since:
                for path in item.paths:
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)
                excess -= item.size
                removed.append(item)
    return removed


def _items_in(scope: Path) -> Iterator[Item]:
    groups = [("products", [place], place.parent / "lock") for place in scope.glob("entries/*/*/")]
    # The lock stays, since another job may be waiting on it.
    groups += [("downloads", [*p.glob("files"), *p.glob("*.part")], p / "lock") for p in scope.glob("downloads/*/")]
    groups += [("digests", [note], scope / "digests.lock") for note in scope.glob("digests/*")]
    for kind, paths, lock in (group for group in groups if group[1]):
        with suppress(FileNotFoundError):  # Another job has just replaced it.
            yield Item(kind, paths, lock, sum(map(_size, paths)), _used(paths[0]))


def _used(path: Path) -> float:
    return (path.parent if path.parent.parent.name == "downloads" else path).stat().st_mtime


def _size(path: Path) -> int:
    inside = [Path(parent, name) for parent, _, names in os.walk(path) for name in names]
    return sum(file.lstat().st_size for file in (inside if path.is_dir() else [path]))


def _oldest_running_job() -> float:
    began = [time.time()]
    with places.scratch() as own:  # This also clears away the folders of jobs that were killed.
        for folder in (folder for folder in own.parents[1].iterdir() if folder != own.parent):
            with suppress(FileNotFoundError):
                began.append(folder.stat().st_mtime - _HEAD_START_SECONDS)
    return min(began)
