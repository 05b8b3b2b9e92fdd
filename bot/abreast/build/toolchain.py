"""One digest for the contents of all that a step can import or run from its Python environment."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from abreast.cache import digests, places, trees
from abreast.worker.installation import Installation

_LONGEST_SCRIPT = 1 << 16
_OF_THE_INSTALL = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json")


def roots(installation: Installation, entries: Iterable[str]) -> list[Path]:
    """The folders and files that hold it: the environment, and what these entries and editable installs add."""
    found = [Path(installation.prefix)] if installation.is_virtual else []
    for entry in (*entries, *installation.mapped):
        path = Path(entry)
        if not path.exists():  # An editable install names a lone module without its suffix.
            path = Path(f"{entry}.py")
        if not any(map(path.is_relative_to, found)):
            found.append(path)
    return found


def of_root(root: Path, local_names: Mapping[str, str]) -> str:
    """`local_names` holds each path that differs from one install to the next, with the word that stands for it."""
    if not root.is_dir():
        return digests.of_file(root)
    apart: dict[str, str] = {}
    elsewhere = {str(places.root()), sys.prefix}

    def is_left_out(entry: os.DirEntry[str]) -> bool:
        if entry.name.endswith(".dist-info"):
            apart[entry.path] = _of_metadata(Path(entry.path))
        elif _may_hold_a_path(entry):
            apart[entry.path] = _of_text(Path(entry.path).read_bytes(), local_names)
        # lib64 is a second way to lib.
        return entry.path in apart or entry.path in elsewhere or (entry.name == "lib64" and entry.is_symlink())

    tree = trees.of_tree(root, is_left_out)
    return digests.of_value([tree, {os.path.relpath(path, root): digest for path, digest in apart.items()}])


def _may_hold_a_path(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    is_candidate = name.endswith((".pth", "pyvenv.cfg")) or name.startswith("__editable__")
    if not is_candidate and not entry.path.removesuffix(name).endswith("/bin/"):
        return False
    return entry.is_file() and entry.stat().st_size < _LONGEST_SCRIPT and os.access(entry.path, os.R_OK)


def _of_text(text: bytes, local_names: Mapping[str, str]) -> str:
    for path, word in local_names.items():
        text = text.replace(os.fsencode(path), word.encode())
    return hashlib.sha256(text).hexdigest()


def _of_metadata(folder: Path) -> str:
    """Less how the package was installed, and less its description, which is most often its README."""
    found = {}
    for file in folder.glob("*"):
        if file.name == "METADATA":
            found[file.name] = _of_text(file.read_bytes().partition(b"\n\n")[0], {})
        elif file.name not in _OF_THE_INSTALL and file.is_file():
            found[file.name] = digests.of_file(file)
    return digests.of_value(found)
