"""Products, kept under a key and the contents of every file that was read to make them."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from abreast import terminal
from abreast.cache import digests
from abreast.cache.digests import Content
from abreast.cache.places import scopes

Roots = Mapping[str, Path]
"""Folders whose place may differ from run to run, such as a checkout, each under a name that stays."""


@dataclass(frozen=True)
class Made:
    data: dict[str, Any]
    depends: Sequence[str] | None  # None if they are unknown. Such a product is not kept.


@dataclass(frozen=True)
class Entry:
    folder: Content
    data: dict[str, Any]
    depends: Sequence[str]
    name: str | None  # The same name means the same making. None if it was not kept.


def obtain(key: object, make: Callable[[Path], Made], drafts: Path, roots: Roots | None = None) -> Entry:
    """The kept product, else a new one that `make` writes into an empty folder. Two jobs never make the same one.

    `drafts` is a scratch folder, where a product lies until it is whole.
    """
    name, roots = digests.of_value(key), roots or {}
    shelves = [scope / "entries" / name for scope in scopes()]
    shelves[0].mkdir(parents=True, exist_ok=True)
    with FileLock(shelves[0] / "lock"):
        for place in (place for shelf in shelves for place in sorted(shelf.glob("*/"))):
            if found := _open(place, roots, may_remove=place.parent == shelves[0]):
                return found
        draft = Path(tempfile.mkdtemp(dir=drafts))
        (draft / "files").mkdir()
        made = make(draft / "files")
        files = digests.of_folder(draft / "files")
        if made.depends is None:
            return Entry(Content(draft / "files", digests.of_value(files)), made.data, [], None)
        record = {"depends": manifest(made.depends, roots), "files": files, "data": made.data}
        (draft / "entry.json").write_text(json.dumps(record))
        place = shelves[0] / digests.of_value(record)
        shutil.rmtree(place, ignore_errors=True)
        draft.chmod(0o755)
        draft.rename(place)
        return Entry(Content(place / "files", digests.of_value(files)), made.data, made.depends, f"{name}/{place.name}")


def manifest(files: Sequence[str], roots: Roots) -> dict[str, str]:
    """The files' digests, under names that hold for another checkout too."""
    prefixes = sorted(((f"{path}/", name) for name, path in roots.items()), key=lambda root: -len(root[0]))

    def portable(file: str) -> str:
        inside = (f"{name}:{file[len(path) :]}" for path, name in prefixes if f"{file}/".startswith(path))
        return next(inside, f":{file}")

    return {portable(file): digests.of_file(file) for file in files}


def _open(place: Path, roots: Roots, may_remove: bool) -> Entry | None:
    """The entry, if it is whole and all that it was made from is still the same."""
    try:
        record = json.loads((place / "entry.json").read_text())
    except (FileNotFoundError, ValueError):
        record = None
    if digests.of_value(record) == place.name:
        depends = []
        for portable, digest in record["depends"].items():
            root, _, rest = portable.partition(":")
            depends.append(f"{roots[root]}/{rest}" if root in roots else rest)
            if digests.of_file(depends[-1]) != digest:
                return None
        if digests.of_folder(place / "files") == record["files"]:
            os.utime(place)
            folder = Content(place / "files", digests.of_value(record["files"]))
            return Entry(folder, record["data"], depends, f"{place.parent.name}/{place.name}")
    terminal.log(f"The cache entry {place} is damaged, so it is made again.")
    if may_remove:
        shutil.rmtree(place, ignore_errors=True)
    return None
