"""The folders of a suite, linked ones too."""

import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.schema.errors import InputError
from abreast.schema.settings.model import MODEL_NAME
from abreast.suite.layouts import backendbench, torchbench
from abreast.suite.layouts.operators import TABLE_NAME


def folders_in(suite: Path) -> Iterator[tuple[str, Path]]:
    """The suite and each folder under it: the name that it has there, and where it really is."""
    folder = suite.resolve()
    yield folder.name, folder
    yield from _below([folder], set(), in_model=False)


def is_model(folder: Path) -> bool:
    return (
        (folder / MODEL_NAME).exists() or backendbench.file_of(folder) is not None or bool(torchbench.models_in(folder))
    )


def _below(way: Sequence[Path], searched: set[Path], in_model: bool) -> Iterator[tuple[str, Path]]:
    """`way` holds the folders that led here, and ends with the one to search."""
    folder = way[-1]
    if folder in searched:
        return
    searched.add(folder)
    in_model = in_model or is_model(folder)
    for entry in sorted(folder.iterdir()):
        if entry.name == ".git":
            continue
        if entry.is_symlink():
            # A link inside a model is that model's data or code, which `setup` may yet make.
            if in_model and entry.name not in (MODEL_NAME, TABLE_NAME):
                continue
            _refuse_if_broken(entry)
        if not entry.is_dir() or not os.access(entry, os.R_OK | os.X_OK):
            continue
        real = entry.resolve()
        leads_back = any(earlier.is_relative_to(real) for earlier in way)
        if not leads_back:
            yield entry.name, real
            yield from _below([*way, real], searched, in_model)


def _refuse_if_broken(link: Path) -> None:
    """It may stand for a model, which nothing would then run."""
    try:
        link.stat()
    except OSError as error:
        is_loop = error.errno == errno.ELOOP
        # Editors lock a file with a hidden link that leads nowhere.
        if not is_loop and not link.name.startswith("."):
            raise InputError(
                f'{link}: this link in a suite leads to "{link.readlink()}", which is not there. Correct or remove it.'
            ) from None
