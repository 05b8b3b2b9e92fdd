"""Ignored files of the working tree, lent to a checkout."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from abreast.sides.links import target_in_copy

LARGEST_COPY = 64 << 20
_CODE = (".py", ".so", ".sh", ".toml", ".mlir", ".mlirbc", ".onnx")


@dataclass(frozen=True)
class Loan:
    path: Path  # From the root, as is `unless`.
    unless: Path  # If the checkout has this of its own, it does not get the file. The path, or a folder above it.
    is_code: bool = False
    may_link: bool = True
    for_setup: bool = False
    is_marker: bool = False  # An empty file, which the working tree does not have.


def is_code(path: Path) -> bool:
    """Whether it is a program or a model, and not data for one."""
    return path.suffix in _CODE or ".so." in path.name or (path.is_file() and os.access(path, os.X_OK))


class Loans:
    def __init__(self, original: Path, checkout: Path, loans: Iterable[Loan]) -> None:
        self._original, self._checkout = original, checkout
        self._loans = list(loans)
        self._folders: list[Path] = []  # Those that were made for loans, outermost first.
        self.placed: list[Loan] = []

    def place(self) -> None:
        due = [loan for loan in self._loans if not os.path.lexists(self._checkout / loan.unless)]
        for loan in due:
            file = self._checkout / loan.path
            if not os.path.lexists(file) and self._make_folders(loan.path):
                self._write(loan, file)
                self.placed.append(loan)

    def withdraw(self, keep_for_setup: bool = False) -> None:
        kept = [loan for loan in self.placed if keep_for_setup and loan.for_setup]
        for loan in set(self.placed) - set(kept):
            file = self._checkout / loan.path
            if file.is_symlink() or file.is_file():
                file.unlink()
        self.placed = kept
        for folder in reversed(self._folders):
            if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()
        self._folders = [folder for folder in self._folders if folder.exists()]

    @contextmanager
    def withdrawn(self) -> Iterator[None]:
        """For `setup`, which must not take head's old build for its own, or write through a link.

        Afterwards the checkout gets back only what `setup` has not made.
        """
        self.withdraw(keep_for_setup=True)
        try:
            yield
        finally:
            self.place()

    def _make_folders(self, path: Path) -> bool:
        """False if the checkout has a file or a link in the way. A link could lead to the user's own files."""
        for parent in reversed(path.parents[:-1]):
            folder = self._checkout / parent
            if not os.path.lexists(folder):
                folder.mkdir()
                self._folders.append(folder)
            elif folder.is_symlink() or not folder.is_dir():
                return False
        return True

    def _write(self, loan: Loan, file: Path) -> None:
        source = self._original / loan.path
        if loan.is_marker:
            file.touch()
        elif source.is_symlink():
            file.symlink_to(target_in_copy(loan.path, source.readlink(), self._checkout, self._original))
        elif source.is_dir() or (loan.may_link and not loan.is_code and source.stat().st_size > LARGEST_COPY):
            file.symlink_to(source)
        else:
            shutil.copy2(source, file)
