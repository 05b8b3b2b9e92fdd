"""Finding what a working tree has and its snapshot lacks, which is what git ignores."""

import os
from collections.abc import Iterator
from pathlib import Path

from abreast.cache import places

_MODULES = (".py", ".so")


class Ignored:
    """Each method takes a path in the working tree, and gives paths from its root."""

    def __init__(self, original: Path, snapshot: Path) -> None:
        self._original, self._snapshot = original, snapshot
        self._cache = places.root()

    def under(self, path: Path) -> list[Path]:
        """The ignored files at or below the path, and the ignored links on the way to them."""
        return list(dict.fromkeys(self._follow(path, set(), only_modules=False)))

    def importable_from(self, path: Path) -> list[Path]:
        """Of a folder that git knows, only what Python could import. The repository's root is such a folder."""
        return list(dict.fromkeys(self._follow(path, set(), only_modules=not self.is_whole(path))))

    def is_whole(self, path: Path) -> bool:
        """Whether the snapshot has nothing at the place that this path leads to."""
        real = Path(os.path.realpath(path))
        return real.is_relative_to(self._original) and self._lacks(real)

    def _follow(self, path: Path, seen: set[Path], only_modules: bool) -> Iterator[Path]:
        """Walks the path as the system would, since any part of it may be a link."""
        here, ahead = Path(path.anchor), list(path.parts[1:])
        while ahead:
            here = Path(os.path.normpath(here / ahead.pop(0)))
            if not os.path.lexists(here):
                return
            if here.is_symlink() or self._is_environment(here):
                break
        else:
            yield from self._search(here, seen, only_modules)
            return
        if here.is_relative_to(self._original) and self._lacks(here):
            yield here.relative_to(self._original)
        if here.is_symlink() and here.exists():
            yield from self._follow(Path(here.parent, here.readlink(), *ahead), seen, only_modules)

    def _search(self, real: Path, seen: set[Path], only_modules: bool) -> Iterator[Path]:
        if real in seen or not real.is_relative_to(self._original) or not os.access(real, os.R_OK):
            return
        seen.add(real)
        if real.is_file() and self._lacks(real):
            yield real.relative_to(self._original)
        # A word such as "." and a link to the root name nothing in particular.
        if not real.is_dir() or real == self._cache or (real == self._original and not only_modules):
            return
        is_package = real != self._original and (real / "__init__.py").exists()
        only_modules = only_modules and not is_package
        for entry in sorted(real.iterdir()):
            if entry.name in (".git", "__pycache__") or self._is_environment(entry):
                continue
            if only_modules and not self._may_import(entry):
                continue
            if entry.is_symlink():
                yield from self._follow(entry, seen, only_modules)
            else:
                yield from self._search(entry, seen, only_modules)

    def _may_import(self, entry: Path) -> bool:
        if not entry.is_dir():
            return entry.suffix in _MODULES
        if not entry.name.isidentifier() or not os.access(entry, os.R_OK):
            return False
        # An ignored folder with no module of its own, such as build/, is no package.
        return not self._lacks(entry) or any(inner.suffix in _MODULES for inner in entry.iterdir())

    def _is_environment(self, path: Path) -> bool:
        """A virtual environment works only whole, and in its own place."""
        is_inside = self._original in path.parents
        return is_inside and os.path.lexists(path / "pyvenv.cfg")

    def _lacks(self, path: Path) -> bool:
        return not os.path.lexists(self._snapshot / path.relative_to(self._original))
