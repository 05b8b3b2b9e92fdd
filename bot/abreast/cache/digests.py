"""SHA-256 of files, folders and plain values. A file is read again only when it may have changed."""

import errno
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from abreast.cache import places
from abreast.schema.files import write_atomic

ABSENT = "absent"

NO_CONTENT = {"__pycache__", ".git"}

_WORTH_REMEMBERING = 4 << 20
# File systems stamp times coarsely, so a file this young could change again under the same stamp.
_SETTLED_NS = 50_000_000
_seen: dict[str, str] = {}


def of_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def of_folder(folder: Path) -> Mapping[str, str]:
    """Relative path → digest."""
    return {str(file.relative_to(folder)): of_file(file) for file in sorted(_files_in(folder, ()))}


def _files_in(folder: Path, above: Sequence[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back to a folder on the way here."""
    real = Path(os.path.realpath(folder))
    if not folder.is_dir() or any(earlier.is_relative_to(real) for earlier in above):
        return
    for entry in folder.iterdir():
        if entry.name in NO_CONTENT:
            continue
        if entry.is_dir():
            yield from _files_in(entry, (*above, real))
        else:
            yield entry


def of_file(path: Path | str) -> str:
    try:
        facts = os.stat(path)  # noqa: PTH116 - This runs for thousands of files, given as text.
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise
        return ABSENT
    if not stat.S_ISREG(facts.st_mode):  # Reading a pipe could wait for ever.
        return "no regular file"
    name = stamp(facts)
    if name in _seen:
        return _seen[name]
    if not is_settled(facts):
        return _read(path)
    _seen[name] = _read(path) if facts.st_size < _WORTH_REMEMBERING else _recalled(path, name)
    return _seen[name]


def stamp(facts: os.stat_result) -> str:
    """It changes whenever the file does. A program can set a file's modification time, but not its change time."""
    return f"{facts.st_dev}-{facts.st_ino}-{facts.st_size}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"


def is_settled(facts: os.stat_result) -> bool:
    return time.time_ns() - facts.st_ctime_ns >= _SETTLED_NS


def _recalled(path: Path | str, name: str) -> str:
    notes = [scope / "digests" / name for scope in places.scopes()]
    for note in notes:
        if (
            places.use(note)
            and note.is_file()
            and re.fullmatch("[0-9a-f]{64}", digest := note.read_text(errors="replace"))
        ):
            return digest
    digest = _read(path)
    if notes[0].is_dir():
        places.remove(notes[0])
    write_atomic(notes[0], digest)
    return digest


def _read(path: Path | str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()
