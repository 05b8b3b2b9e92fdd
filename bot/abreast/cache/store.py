"""Products, each kept under a key that covers all that went into it."""

import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast import terminal
from abreast.cache import digests, places


@dataclass(frozen=True)
class Made:
    data: Any  # As JSON.
    keep: bool = True


@dataclass(frozen=True)
class Stored:
    folder: Path
    files: Mapping[str, str]  # Relative path → digest.
    data: Any
    is_kept: bool


def obtain(key: str, make: Callable[[Path], Made], drafts: Path) -> Stored:
    """The kept product, else a new one that `make` writes into an empty folder. Two jobs never make the same one.

    `drafts` is a scratch folder, where a product lies until it is whole.
    """
    homes = [scope / "entries" / key for scope in places.scopes()]
    with places.lock(homes[0]):
        for home in homes:
            for place in sorted(home.glob("*/")):
                if places.use(place) and (found := _open(place, may_remove=home == homes[0])):
                    return found
        draft = Path(tempfile.mkdtemp(dir=drafts))
        (draft / "files").mkdir()
        made = make(draft / "files")
        files = digests.of_folder(draft / "files")
        if not made.keep:
            return Stored(draft / "files", files, made.data, is_kept=False)
        record = {"files": files, "data": made.data}
        (draft / "entry.json").write_text(json.dumps(record))
        place = homes[0] / digests.of_value(record)
        places.remove(place)  # A stray file may be in the way.
        draft.chmod(0o755)
        draft.rename(place)
        return Stored(place / "files", files, made.data, is_kept=True)


def _open(place: Path, may_remove: bool) -> Stored | None:
    """The entry, if it is whole. Its folder is named by the digest of its record."""
    try:
        record = json.loads((place / "entry.json").read_text())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        record = None
    if digests.of_value(record) == place.name and digests.of_folder(place / "files") == record["files"]:
        return Stored(place / "files", record["files"], record["data"], is_kept=True)
    terminal.log(f"The cache entry {place} is damaged, so it is made again.")
    if may_remove:
        places.remove(place)
    return None
