"""Seeded weights for MLIR that reads parameters."""

import math
import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from abreast.engines.iree.worker import weights
from abreast.sources.mlir.worker.type_names import shape_and_dtype
from abreast.worker import Context, TaskError
from abreast.worker.tensors import DTYPES, is_integer, seed_of, seeded

# Bytecode holds these attributes as text too.
_PARAMETER = re.compile(rb'\.parameter\.named<\s*(?:"([^"]*)"\s*::\s*)?"([^"]*)"[^>]*>\s*:\s*(tensor<[^>]*>|[!\w.]+)')
_SMALL_AND_FINITE = 0x37  # As a mask, for every kind of 8-bit float.


def seed_weights(files: Sequence[Path], given: Sequence[str], seed: int, context: Context) -> None:
    wanted: dict[str, dict[str, str]] = {}
    for file in files:
        for scope, name, written in _parameters(file):
            wanted.setdefault(scope, {})[name] = written
    for scope in given:
        if wanted and scope not in wanted:
            known = ", ".join(f'"{name}"' for name in wanted)
            raise TaskError(
                f'`weights` names the scope "{scope}", but the program reads from {known}. Correct the name.'
            )
    missing = [scope for scope in wanted if scope not in given]
    for scope in missing:
        made = {name: _seeded_weight(name, written, seed) for name, written in wanted[scope].items()}
        weights.write(made, weights.archive(context.out, scope))
    if missing:
        context.facts["seeded weights"] = ", ".join(f'"{scope}"' for scope in missing)


def _parameters(file: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's scope, name and type."""
    if file.stat().st_size:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for scope, name, written in _PARAMETER.findall(content):
                yield scope.decode(), name.decode(), written.decode()


def _seeded_weight(name: str, written: str, seed: int) -> Any:
    """Scaled so that deep layers neither overflow nor vanish. A weight's values follow from its name alone."""
    sizes, dtype = shape_and_dtype(written)
    shape = [size for size in sizes if isinstance(size, int)]
    packed = re.fullmatch(r"u?i([24])|f(8)E\w+", dtype)
    if len(shape) < len(sizes) or not (packed or dtype in DTYPES):
        raise TaskError(f'abreast cannot seed the weight "{name}", which is {written}. Give a file in `weights`.')
    key, count = [seed, seed_of(name)], math.prod(shape)
    if packed is None:
        span: tuple[float, float] | None = (0.5, 1.0)  # A vector may be a variance, so it is positive.
        if is_integer(dtype):
            span = None
        elif len(shape) > 1:
            reach = math.sqrt(3 / max(count // max(shape[0], 1), 1))
            span = -reach, reach
        return np.frombuffer(seeded(dtype, shape, key, span).data, np.uint8)
    noise = np.frombuffer(np.random.RandomState(key).bytes(math.ceil(count * int(packed[1] or 8) / 8)), np.uint8)
    return noise & _SMALL_AND_FINITE if packed[2] else noise
