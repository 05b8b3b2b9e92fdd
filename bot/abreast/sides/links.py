"""Making a link mean in a copy what it means in the working tree."""

import os
from pathlib import Path

from abreast.git import LINK, SUBMODULE, Repository


def mend_links(copy: Path, original: Path, inner: Path = Path()) -> None:
    """Those that git tracks in the copy, and in its submodules."""
    repository = Repository(copy / inner)
    for path in repository.paths_of_mode(LINK):
        link = copy / inner / path
        if not link.is_symlink():  # With core.symlinks off, git writes a plain file.
            continue
        target = target_in_copy(inner / path, link.readlink(), copy, original)
        if target != link.readlink():
            link.unlink()
            link.symlink_to(target)
    for path in repository.paths_of_mode(SUBMODULE):
        if (copy / inner / path / ".git").exists():
            mend_links(copy, original, inner / path)


def target_in_copy(link: Path, target: Path, copy: Path, original: Path) -> Path:
    """A link into the working tree leads into the copy, so that base never sees head. Any other keeps its place."""
    from_root = Path(os.path.normpath(link.parent / target))
    if not from_root.is_absolute() and from_root.parts[:1] != ("..",):
        return target
    written = original / link.parent / target
    for place in (Path(os.path.normpath(written)), Path(os.path.realpath(written))):
        if place.is_relative_to(original):
            return copy / place.relative_to(original)
    if target.is_absolute():
        return target
    return Path(os.path.realpath(written))
