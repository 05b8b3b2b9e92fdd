"""Copying the files that repeat a failure into its folder."""

import shutil
from pathlib import Path

MAX_KEPT_BYTES = 512 << 20
"""A larger file stays where it is, and the line names it there."""


class Kit:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._kept: dict[Path, str] = {}

    def keep(self, file: Path) -> str:
        """Gives its path from the folder."""
        if not file.is_file() or file.stat().st_size > MAX_KEPT_BYTES:
            return str(file)
        if file not in self._kept:
            is_taken = file.name in self._kept.values()
            self._kept[file] = f"{len(self._kept)}-{file.name}" if is_taken else file.name
            shutil.copyfile(file, self.folder / self._kept[file])
        return self._kept[file]
