"""One digest for all that a folder holds. The second time, it costs one `stat` for each file."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path

from abreast.cache import digests, places
from abreast.schema.files import write_atomic
from abreast.worker import Artifact

LeftOut = Callable[[os.DirEntry[str]], bool]

FILE, FOLDER = "file", "folder"

_FILES_WORTH_AN_INDEX = 200
_BROKEN_LINK, _SPECIAL, _UNREADABLE = "broken link", "special", "unreadable"


def artifact(path: Path) -> Artifact:
    if path.is_dir():
        return Artifact(path, of_tree(path))
    return Artifact(path, digests.of_file(path))


def of_tree(root: Path, is_left_out: LeftOut = lambda _entry: False) -> str:
    """It covers the names, the contents and which files are executable. Links are followed."""
    found = dict(_walk(str(root), "", (os.path.realpath(root),), is_left_out))
    files = {name: facts for name, facts in found.items() if isinstance(facts, os.stat_result)}
    others = {name: kind for name, kind in found.items() if isinstance(kind, str)}
    stamps = {name: digests.stamp(facts) for name, facts in files.items()}
    has_index = len(files) >= _FILES_WORTH_AN_INDEX and not root.is_relative_to(places.root() / "scratch")
    summary = digests.of_value([stamps, others])

    known: dict[str, str] = {}
    if has_index and (index := _read_index(root)):
        earlier_summary, earlier_digest, table = index
        if earlier_summary == summary:
            return earlier_digest
        known = json.loads(table)
    settled = {name for name, facts in files.items() if digests.is_settled(facts)}

    def content(name: str) -> str:
        try:
            return known.get(stamps[name]) or digests.of_file(root / name)
        except PermissionError:
            return _UNREADABLE

    if has_index:
        with ThreadPool(min(os.cpu_count() or 1, 8)) as pool:
            contents = dict(zip(files, pool.map(content, files), strict=True))
    else:
        contents = {name: content(name) for name in files}
    executable = sorted(name for name, facts in files.items() if facts.st_mode & stat.S_IXUSR)
    digest = digests.of_value([contents, others, executable])
    if has_index:
        table = json.dumps({stamps[name]: contents[name] for name in settled})
        _write_index(root, summary if len(settled) == len(files) else "", digest, table)
    return digest


def names(root: Path) -> Iterator[tuple[str, str]]:
    """All that `of_tree` covers, each with its kind. A folder comes before what it holds."""
    for name, facts in _walk(str(root), "", (os.path.realpath(root),), lambda _entry: False):
        yield name, facts if isinstance(facts, str) else FILE


def _walk(
    folder: str, prefix: str, above: tuple[str, ...], is_left_out: LeftOut
) -> Iterator[tuple[str, os.stat_result | str]]:
    """Each regular file with its facts, and anything else with its kind. `above` holds the way here, resolved."""
    try:
        entries = list(os.scandir(folder))
    except PermissionError:
        yield prefix, _UNREADABLE
        return
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.name in digests.NO_CONTENT or is_left_out(entry):
            continue
        name = prefix + entry.name
        try:
            facts = entry.stat()
        except OSError:
            yield name, _BROKEN_LINK
            continue
        if stat.S_ISREG(facts.st_mode):
            yield name, facts
        elif not stat.S_ISDIR(facts.st_mode):
            yield name, _SPECIAL
        else:
            yield name, FOLDER
            real = f"{above[-1]}/{entry.name}"
            if entry.is_symlink():
                real = os.path.realpath(entry.path)
                if any(Path(earlier).is_relative_to(real) for earlier in above):  # It leads back up.
                    continue
            yield from _walk(entry.path, f"{name}/", (*above, real), is_left_out)


def _index_files(root: Path) -> list[Path]:
    return [scope / "digests" / f"tree-{digests.of_value(str(root))}" for scope in places.scopes()]


def _read_index(root: Path) -> tuple[str, str, str] | None:
    """The digest of all stamps, that of the tree, and the JSON of each stamp's digest. A damaged index is none."""
    for file in _index_files(root):
        if not places.use(file) or not file.is_file():
            continue
        checksum, _, body = file.read_bytes().partition(b"\n")
        if checksum == _checksum(body):
            summary, digest, table = body.decode().split("\n")
            return summary, digest, table
    return None


def _write_index(root: Path, summary: str, digest: str, table: str) -> None:
    body = "\n".join([summary, digest, table])
    file = _index_files(root)[0]
    if file.is_dir():
        places.remove(file)
    write_atomic(file, f"{_checksum(body.encode()).decode()}\n{body}")


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
