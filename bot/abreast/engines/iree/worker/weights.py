"""Weights that lie outside a compiled module: one parameter archive for each scope."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

SCOPE = "model"
"""The scope of an imported model's weights."""
FEWEST_ELEMENTS = 1024
"""Smaller tensors stay in the module, where the compiler can fold them."""

_PREFIX = "weights-"


def archive(folder: Path, scope: str = SCOPE) -> Path:
    return folder / f"{_PREFIX}{quote(scope, safe='')}.irpa"


def archives(folder: Path) -> dict[str, Path]:
    return {unquote(file.stem.removeprefix(_PREFIX)): file for file in sorted(folder.glob(f"{_PREFIX}*.irpa"))}


def write(buffers: Mapping[str, Any], path: Path) -> None:
    from abreast.engines.iree.worker.binding import rt

    index = rt.ParameterIndex()
    for name, buffer in buffers.items():
        index.add_buffer(name, buffer)
    index.create_archive_file(str(path))
