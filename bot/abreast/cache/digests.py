"""SHA-256 of files, folders and plain values. A file is read again only when it may have changed."""

import errno
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast.cache.places import scopes
from abreast.schema.files import write_atomic

ABSENT = "absent"

_NO_CONTENT = {"__pycache__", ".git"}
_WORTH_REMEMBERING = 1 << 20
# File systems stamp times coarsely, so a file this young could change again under the same stamp.
_SETTLED_NS = 50_000_000
_seen: dict[str, str] = {}


@dataclass(frozen=True)
class Content:
    """A file or folder. A cache key takes its digest, and a worker its path."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> "Content":
        return cls(path, of_value(of_folder(path)) if path.is_dir() else of_file(path))


def of_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_digest).encode()).hexdigest()


def _digest(value: object) -> str:
    if not isinstance(value, Content):
        raise TypeError(f"{value!r} cannot be part of a cache key")
    return value.digest


def of_folder(folder: Path) -> Mapping[str, str]:
    """Relative path → digest."""
    return {str(file.relative_to(folder)): of_file(file) for file in sorted(_files_in(folder, ()))}


def _files_in(folder: Path, above: Sequence[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back to a folder on the way here."""
    real = Path(os.path.realpath(folder))
    if not folder.is_dir() or any(earlier.is_relative_to(real) for earlier in above):
        return
    for entry in folder.iterdir():
        if entry.name in _NO_CONTENT:
            continue
        if entry.is_dir():
            yield from _files_in(entry, (*above, real))
        else:
            yield entry


def of_file(path: Path | str) -> str:
    """Of a folder, only the names in it count."""
    try:
        facts = os.stat(path)  # noqa: PTH116 - This runs for thousands of files, given as text.
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise
        return ABSENT
    if stat.S_ISDIR(facts.st_mode):
        return of_value(sorted({entry.name for entry in Path(path).iterdir()} - _NO_CONTENT))
    # A program can set a file's modification time, but not its change time.
    stamp = f"{facts.st_dev}-{facts.st_ino}-{facts.st_size}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"
    if stamp in _seen:
        return _seen[stamp]
    if time.time_ns() - facts.st_ctime_ns < _SETTLED_NS:
        return _read(path)
    _seen[stamp] = _read(path) if facts.st_size < _WORTH_REMEMBERING else _recalled(path, stamp)
    return _seen[stamp]


def _recalled(path: Path | str, stamp: str) -> str:
    notes = [scope / "digests" / stamp for scope in scopes()]
    for note in notes:
        if note.exists() and re.fullmatch("[0-9a-f]{64}", digest := note.read_text(errors="replace")):
            return digest
    digest = _read(path)
    write_atomic(notes[0], digest)
    return digest


def _read(path: Path | str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()
