"""One entry of `inputs` or `expected`, such as "2x3xf32=0..1"."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abreast.schema.errors import InputError, suggestion
from abreast.schema.settings.model import Download, File
from abreast.schema.sizes import MAX_DIMENSIONS, MAX_ELEMENTS
from abreast.suite.values.formulas import FORMULAS
from abreast.worker import narrow
from abreast.worker.tensors import (
    DTYPES,
    SPELLINGS,
    TEXT,
    UNSIGNED_FLOAT,
    Tensor,
    bounds,
    byte_size,
    is_integer,
    seeded,
)

ARRAYS = (".npy", ".npz")

_SHAPE = re.compile(r"((?:[0-9]{1,100}x)*+)([a-zA-Z*][a-zA-Z0-9]*+)(?:\s*+=\s*+(.+))?", re.DOTALL)
_DTYPES = SPELLINGS | {TEXT: TEXT}


@dataclass(frozen=True)
class ValueSpec:
    """With no dtype, it is a file that tells its own shapes."""

    dtype: str | None = None
    shape: tuple[int, ...] = ()
    file: File | None = None
    span: tuple[float, float] | None = None
    constants: tuple[float | str, ...] = ()


def parse(given: File) -> ValueSpec:
    if isinstance(given, Download):
        shaped = parse(given.shape) if given.shape else ValueSpec()
        return ValueSpec(shaped.dtype, shaped.shape, given)
    found, shown = _SHAPE.fullmatch(given.strip()), f'"{given[:200]}"'
    if not found or found[2] not in _DTYPES:
        if given.lower().endswith((*ARRAYS, FORMULAS)) and "=@" not in given:
            return ValueSpec(file=given)
        if found and found[1]:
            raise InputError(f"{shown} has no known element type. {_other_type(found[2])}")
        raise InputError(
            f"{shown} is neither a shape nor a file of arrays. "
            "Write 2x3xf32, 1xi64=20, 4xi32=0..100, 2x3xf32=@x.bin, x.npy or x.npz."
        )
    shape = tuple(int(size) for size in found[1].split("x")[:-1])
    dtype, value = _DTYPES[found[2]], found[3]
    if len(shape) > MAX_DIMENSIONS:
        raise InputError(f"{shown} has more than {MAX_DIMENSIONS} dimensions. Join some.")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise InputError(f"{shown} has more than {MAX_ELEMENTS} elements. Make it smaller.")
    if value is None:
        return ValueSpec(dtype, shape)
    if value.startswith("@"):
        return ValueSpec(dtype, shape, value[1:] or "@")
    try:
        if dtype == TEXT:
            return ValueSpec(dtype, shape, constants=_texts(value, math.prod(shape)))
        return _with_numbers(dtype, shape, value)
    except ValueError as error:
        raise InputError(f"{shown} has a wrong value: {error}.") from None


def filled(spec: ValueSpec, seed: Sequence[int]) -> Tensor:
    """The tensor of an entry that names no file."""
    assert spec.dtype is not None
    if not spec.constants:
        return seeded(spec.dtype, spec.shape, seed, spec.span)
    values = np.array(spec.constants, object)  # Which holds any integer exactly.
    if len(values) == 1 and spec.dtype != TEXT and byte_size(spec.dtype, 2) > 1:  # It may be a large cache of zeros.
        return Tensor(spec.dtype, spec.shape, Tensor.of(values, spec.dtype).data * math.prod(spec.shape))
    if len(values) == 1:
        values = np.broadcast_to(values.reshape(()), spec.shape)
    return Tensor.of(values.reshape(spec.shape), spec.dtype)


def _other_type(word: str) -> str:
    known = {name.lower(): name for name in _DTYPES}
    known |= {theirs: ours for ours, theirs in DTYPES.items()} | {"string": TEXT}
    if word.lower() in known:
        return f'Did you mean "{known[word.lower()]}"?'
    return suggestion(word, _DTYPES)


def _texts(value: str, count: int) -> tuple[str, ...]:
    if value.startswith('"'):
        try:
            texts = json.loads(f"[{value}]", strict=False)
        except (ValueError, RecursionError):
            texts = [None]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError('put every text in double quotes or none, as in 2xstr="a, b", "c"')
    elif count == 1:
        texts = [value]
    else:
        texts = [text.strip() for text in value.split(",")]
    if len(texts) not in (1, count):
        raise ValueError(f"give one text, or all {count} with commas between")
    return tuple(texts)


def _with_numbers(dtype: str, shape: tuple[int, ...], value: str) -> ValueSpec:
    low, dots, high = value.partition("..")
    if dots:
        span = _number(low, dtype), _number(high, dtype, beyond=1)
        if not span[0] < span[1] or math.isinf(span[1] - span[0]):
            raise ValueError("a range is finite and leaves out its upper end, as in 0..100")
        return ValueSpec(dtype, shape, span=span)
    constants = tuple(_number(word, dtype) for word in re.split(r"[\s,]+", value))
    if len(constants) not in (1, math.prod(shape)):
        raise ValueError(f"give one number, or all {math.prod(shape)}")
    return ValueSpec(dtype, shape, constants=constants)


def _number(word: str, dtype: str, beyond: int = 0) -> float:
    if is_integer(dtype):
        return _integer(word, dtype, beyond)
    try:
        number = float(word)
    except ValueError:
        raise ValueError("write a number or a range after =, as in 20 or 0..100") from None
    if dtype == UNSIGNED_FLOAT and number <= 0:
        raise ValueError(f"{dtype} holds only positive numbers")
    with np.errstate(over="ignore"):
        stored = Tensor.of(number, dtype).array().item()
    if not np.isfinite(stored) and not math.isnan(number) and stored != number:
        largest = narrow.largest(dtype) if dtype in narrow.DTYPES else np.finfo(DTYPES[dtype]).max
        or_infinity = ", or inf" if np.isinf(stored) else ""
        raise ValueError(f"{dtype} holds at most {largest:.5g}{or_infinity}")
    return number


def _integer(word: str, dtype: str, beyond: int) -> int:
    try:
        number = int(word)
    except ValueError:
        raise ValueError("write a whole number or a range after =, as in 20 or 0..100") from None
    least, most = bounds(dtype)
    if not least <= number <= most + beyond:
        raise ValueError(f"{dtype} holds {least} to {most}")
    return number
