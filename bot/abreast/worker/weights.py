"""Weights that lie outside a compiled module: one parameter archive for each scope."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from . import memory

SCOPE = "model"
"""The scope of an imported model's weights."""
FEWEST_ELEMENTS = 1024
"""Smaller tensors stay in the module, where the compiler can fold them."""

_PREFIX = "weights-"
_COPIES = 6  # Each of two sides may hold a copy and a repacked one, and the machine needs room besides.


def archive(folder: Path, scope: str = SCOPE) -> Path:
    return folder / f"{_PREFIX}{quote(scope, safe='')}.irpa"


def archives(folder: Path) -> dict[str, Path]:
    return {unquote(file.stem.removeprefix(_PREFIX)): file for file in sorted(folder.glob(f"{_PREFIX}*.irpa"))}


def write(buffers: Mapping[str, Any], path: Path) -> None:
    from .engines.iree_binding import rt

    index = rt.ParameterIndex()
    for name, buffer in buffers.items():
        index.add_buffer(name, buffer)
    index.create_archive_file(str(path))


def worth_copying(size: int) -> bool:
    """Whether weights of this many bytes should get pages of their own in each process.

    A mapped file would give all of a side's processes the same luck with the CPU's caches. The answer rests on the
    machine's whole memory, so that it is the same for both sides.
    """
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return size * _COPIES < min([installed, *(limit.most for limit in memory.limits())])
