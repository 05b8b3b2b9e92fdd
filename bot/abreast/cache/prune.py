"""What the cache holds, and removing the least recently used of it."""

import errno
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from abreast import terminal
from abreast.cache import cleanup, running
from abreast.cache.places import SECTIONS
from abreast.cache.running import LOCK_NAME
from abreast.schema.errors import InputError
from abreast.schema.files import write_atomic
from abreast.schema.units import factor

SIZE_VARIABLE = "ABREAST_CACHE_SIZE"
DEFAULT_SIZE = 50 * 10**9
"""Room for the weights and modules of a few large models. A small disk gives at most `_SHARE_OF_DISK`."""
FILES_PER_SECOND_OF_REST = 1000
"""Pruning measures every file. Resting a second for this many keeps that to a few percent of the time."""

_SHARE_OF_DISK = 0.25
_BLOCK_BYTES = 512
_NOTE_NAME = "last-pruning.json"


@dataclass(frozen=True)
class Item:
    """What is removed as a whole."""

    kind: str
    path: Path
    size: int
    files: int
    used: float


@dataclass(frozen=True)
class Pruning:
    removed: list[Item]
    kept: list[Item]


def parse_size(text: str, origin: str) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmgt]i?)?b?\s*", text.lower())
    if found is None:
        raise InputError(f'{origin} cannot be "{text[:100]}". Write a size, such as 20GB or 500MiB.')
    prefix = (found[2] or "").capitalize()
    return int(float(found[1]) * (factor(f"{prefix}B", "B") or 1))


def size_limit(root: Path) -> int:
    if text := os.environ.get(SIZE_VARIABLE):
        return parse_size(text, SIZE_VARIABLE)
    disk = shutil.disk_usage(root).total
    if not disk:  # Some network file systems do not say.
        return DEFAULT_SIZE
    return min(DEFAULT_SIZE, int(disk * _SHARE_OF_DISK))


def items(root: Path) -> list[Item]:
    """Of every namespace, the least recently used first. Others' files beside the namespaces are not the cache's."""
    found = []
    for kind, path in _item_paths(root):
        tree = [facts for _, facts in cleanup.walk(path)]
        if tree:
            size = sum(map(_disk_space, tree))
            found.append(Item(kind, path, size, files=len(tree), used=tree[0].st_mtime))
    return sorted(found, key=lambda item: item.used)


def prune(root: Path, limit: int) -> Pruning:
    """Remove items until the rest fit. What a running job may be using stays."""
    running.clear_abandoned(root)
    with running.exclusively(root):
        oldest_start = running.oldest_start(root)
    held = items(root)
    # An item that can never fit goes as soon as it may, and pushes nothing else out.
    total = sum(item.size for item in held if item.size <= limit)
    pruning = Pruning(removed=[], kept=[])
    for item in held:
        must_go = item.size > limit or total > limit
        if must_go and item.used < oldest_start and _remove_unless_used(root, item):
            pruning.removed.append(item)
            if item.size <= limit:
                total -= item.size
        else:
            pruning.kept.append(item)
    _remove_empty_folders(root)
    return pruning


def keep_within(root: Path, limit: int, is_last_chance: bool = False) -> None:
    """Prune, unless a large cache was pruned a moment ago. A failure here is reported, and fails no job."""
    note = root / _NOTE_NAME
    try:
        if _may_rest(note, limit, is_last_chance):
            return
        pruning = prune(root, limit)
        rest = sum(item.files for item in pruning.kept) // FILES_PER_SECOND_OF_REST
        fits = sum(item.size for item in pruning.kept) <= limit
        cleanup.repair_file(note)
        write_atomic(note, json.dumps({"limit": limit, "fits": fits, "time": time.time(), "rest": rest}))
    except OSError as error:
        terminal.log(f"The cache in {root} could not be pruned: {error}. Check the folder's owner and its disk.")
        return
    if pruning.removed:
        freed = sum(item.size for item in pruning.removed)
        terminal.log(
            f"Removed {freed / 1e6:,.1f} MB from the cache, whose limit is {limit / 1e6:,.1f} MB. "
            f"To keep more, raise {SIZE_VARIABLE}."
        )


def _may_rest(note: Path, limit: int, is_last_chance: bool) -> bool:
    try:
        last = json.loads(note.read_bytes())
        if last["limit"] != limit or (is_last_chance and not last["fits"]):
            return False
        return bool(0 <= time.time() - last["time"] < last["rest"])
    except (OSError, ValueError, KeyError, TypeError):  # There is no note to go by.
        return False


def _disk_space(facts: os.stat_result) -> int:
    """A small file takes more than its length, and even an empty one takes something."""
    return max(facts.st_size, facts.st_blocks * _BLOCK_BYTES, _BLOCK_BYTES)


def _item_paths(root: Path) -> Iterator[tuple[str, Path]]:
    yield "failures", root / "last-failures"
    for path in cleanup.children(root / "scopes"):
        if not _is_folder(path):
            yield "other", path
    for namespace in _namespaces(root):
        for section in cleanup.children(namespace):
            if _is_section(section):
                yield from _item_paths_in(section)
            else:
                yield "other", section


def _item_paths_in(section: Path) -> Iterator[tuple[str, Path]]:
    kind = SECTIONS.get(section.name, "other")
    for path in cleanup.children(section):
        if section.name == "entries" and _is_folder(path):
            for product in _contents(path):
                if _is_folder(product):
                    yield kind, product
                else:
                    yield "other", product
        elif section.name in ("entries", "downloads") and not _is_folder(path):
            yield "other", path
        elif not _is_empty(path):
            yield kind, path


def _remove_unless_used(root: Path, item: Item) -> bool:
    with running.exclusively(root):
        if not _is_unused_since(running.oldest_start(root), item.path):
            return False
        try:
            cleanup.make_folder(item.path.parent, root)
            with ExitStack() as stack:
                if item.kind == "products":
                    stack.enter_context(_lock_at_once(item.path.parent))
                cleanup.remove(item.path)
        except Timeout:  # A job is looking through the products of this key.
            return False
        except OSError as error:
            cleanup.report_unremovable(item.path, error)
            return False
    return True


def _remove_empty_folders(root: Path) -> None:
    """Also those that hold only a lock. Each pull request leaves a namespace, and each key a lock."""
    for namespace in _namespaces(root):
        sections = [path for path in cleanup.children(namespace) if _is_section(path)]
        empty = [path for section in sections for path in cleanup.children(section) if _is_empty(path)]
        with running.exclusively(root):
            oldest_start = running.oldest_start(root)
            # A job expects the sections of its namespace to stay, so they go by the namespace's last use.
            idle = [path for path in empty if _is_unused_since(oldest_start, path)]
            if _is_unused_since(oldest_start, namespace):
                idle += [*sections, namespace]
            for folder in idle:
                _remove_if_empty(root, folder)


def _remove_if_empty(root: Path, folder: Path) -> None:
    if not _is_empty(folder):
        return
    try:
        cleanup.make_folder(folder, root)
        with _lock_at_once(folder):
            (folder / LOCK_NAME).unlink()
            folder.rmdir()
    except Timeout:  # A job is making something there.
        return
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EBUSY):  # A job has just come, or it is a mount point.
            cleanup.report_unremovable(folder, error)


def _is_unused_since(moment: float, path: Path) -> bool:
    try:
        return path.lstat().st_mtime < moment
    except FileNotFoundError:  # Another job has removed it.
        return False


def _lock_at_once(folder: Path) -> FileLock:
    cleanup.repair_file(folder / LOCK_NAME)
    return FileLock(folder / LOCK_NAME, blocking=False)


def _namespaces(root: Path) -> list[Path]:
    """A runner may mount the trusted one read-only. Then it is for whoever writes it to prune."""
    found = [path for path in cleanup.children(root / "scopes") if _is_folder(path)]
    trusted = root / "trusted"
    with suppress(FileNotFoundError):
        if trusted.is_dir() and not os.statvfs(trusted).f_flag & os.ST_RDONLY:
            found.append(trusted)
    return found


def _contents(folder: Path) -> list[Path]:
    return [path for path in cleanup.children(folder) if path.name != LOCK_NAME]


def _is_empty(path: Path) -> bool:
    return _is_folder(path) and not _contents(path)


def _is_section(path: Path) -> bool:
    """A link in a section's place moves it to another disk. Any other link is a stray file, and is not followed."""
    if path.name in SECTIONS:
        return path.is_dir()
    return _is_folder(path)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
