"""Which of a working tree's ignored files each side of `abreast try` gets."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from abreast.sides.ignored import Ignored
from abreast.sides.loans import Loan, is_code
from abreast.suite.layouts.kernel_folders import KERNEL_FILES, NO_KERNELS
from abreast.suite.named import Named


class Lender:
    """Asks head's snapshot what it lacks, so that must hold no loans while this is in use."""

    def __init__(self, original: Path, snapshot: Path) -> None:
        self._original = original
        self._ignored = Ignored(original, snapshot)

    def loans(self, named: Named, root: Path) -> list[Loan]:
        """For the paths that the config at `root` names. A file's most particular use comes first, and counts."""
        found: dict[Path, Loan] = {}
        # A write through a link would change the user's file, so only what abreast itself reads may be linked.
        only_read = {file for path in self._in_original(named.files, root) for file in self._ignored.under(path)}
        for loan in self._every(named, root):
            found.setdefault(loan.path, replace(loan, may_link=loan.may_link and loan.path in only_read))
        return list(found.values())

    def without_kernels(self, loans: Sequence[Loan], named: Named, root: Path) -> list[Loan]:
        """For base. Kernels are what is under test, and git has no earlier version of ignored ones."""
        withheld: set[Path] = set()
        markers = []
        for folder in self._in_original(named.kernels, root):
            real = Path(os.path.realpath(folder))
            if files := self._kernels_in(real):
                withheld.update(files)
                marker = real.relative_to(self._original) / NO_KERNELS
                markers.append(Loan(marker, marker, is_marker=True))
        return [*(loan for loan in loans if loan.path not in withheld), *markers]

    def _kernels_in(self, folder: Path) -> list[Path]:
        files = [file for file in self._ignored.under(folder) if (self._original / file).is_relative_to(folder)]
        if self._ignored.is_whole(folder):
            return files
        # Base's own kernels may need the rest, such as a library that was built beside them.
        operators = {file.parent for file in files if file.match(KERNEL_FILES)}
        return [file for file in files if file.parent in operators and file.suffix == ".py"]

    def _every(self, named: Named, root: Path) -> Iterator[Loan]:
        for path in self._in_original(named.setup_files, root):
            for loan in self._as_a_whole(path, self._ignored.under(path)):
                yield replace(loan, may_link=False, for_setup=True)
        for path in self._in_original(named.external_data, root):
            for loan in self._as_a_whole(path, self._ignored.under(path)):
                yield replace(loan, may_link=False)  # ONNX refuses data that lies outside its model's folder.
        for path in self._in_original(named.suites | named.model_folders, root):
            for file in self._ignored.under(path):
                yield self._loan(file, unless=file)
        for path in self._in_original(named.import_roots, root):
            yield from self._as_a_whole(path, self._ignored.importable_from(path))
        for path in self._in_original(named.kernels | named.files | named.words, root):
            yield from self._as_a_whole(path, self._ignored.under(path))

    def _as_a_whole(self, path: Path, files: Iterable[Path]) -> Iterator[Loan]:
        """Where a side has made such a folder itself, the working tree's files must not mix with its own."""
        real = Path(os.path.realpath(path))
        is_whole = self._ignored.is_whole(path)
        for file in files:
            if is_whole and (self._original / file).is_relative_to(real):
                yield self._loan(file, unless=real.relative_to(self._original))
            else:
                yield self._loan(file, unless=file)

    def _loan(self, file: Path, unless: Path) -> Loan:
        source = self._original / file
        return Loan(file, unless, is_code=is_code(source) or (source / "pyvenv.cfg").exists())

    def _in_original(self, paths: Iterable[Path], root: Path) -> list[Path]:
        return sorted(self._original / path.relative_to(root) for path in paths if path.is_relative_to(root))
