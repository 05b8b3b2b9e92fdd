"""`inputs` and `expected`: shapes to fill from a seed, constants, ranges and files."""

import math
import re
from pathlib import Path

import numpy as np

from abreast.schema.errors import InputError
from abreast.schema.model import File
from abreast.suite.benchmark import Benchmark
from abreast.suite.fetch import locate
from abreast.suite.find import MODEL_NAME
from abreast.worker.tensors import DTYPES, Tensor, seeded

MAX_ELEMENTS = 1 << 31

_SHAPE = re.compile(rf"((?:[0-9]{{1,10}}x){{0,32}})({'|'.join(DTYPES)})(?:=(.+))?")


def tensors(given: list[File] | File, key: str, benchmark: Benchmark, drafts: Path) -> list[Tensor]:
    made = []
    for at, item in enumerate(given if isinstance(given, list) else [given]):
        place = f'{benchmark.folder / MODEL_NAME}: {key}: "{item}"'
        if isinstance(item, str) and (shape := _SHAPE.fullmatch(item)):
            made.append(_filled(shape, [benchmark.options.seed, at], place))
        elif isinstance(item, str) and not item.endswith(".npy"):
            raise InputError(f"{place} is neither a shape nor a file. Write 2x3xf32, 1xi64=20 or x.npy.")
        else:
            made.append(Tensor.of(np.load(locate(item, key, benchmark, drafts).path, allow_pickle=False)))
    return made


def _filled(found: re.Match[str], seed: list[int], place: str) -> Tensor:
    shape, dtype, value = [int(size) for size in found[1].split("x")[:-1]], found[2], found[3]
    if math.prod(shape) > MAX_ELEMENTS:
        raise InputError(f"{place} has more than {MAX_ELEMENTS} elements. Make it smaller.")
    if value is None:
        return seeded(dtype, shape, seed)
    try:
        low, dots, high = value.partition("..")
        if dots:
            return seeded(dtype, shape, seed, (float(low), float(high)))
        return Tensor.of(np.full(shape, int(value) if dtype[0] in "iu" else float(value)), dtype)
    except ValueError:
        raise InputError(f"{place} has a wrong value. Write a number or a range after =, as in 0..100.") from None
