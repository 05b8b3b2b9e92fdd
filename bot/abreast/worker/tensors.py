"""Tensors as bytes with a dtype, so that they cross between any two versions of numpy.

Only what needs the values imports numpy. Planning does without it, and a side that runs commands may lack it.
"""

import json
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from abreast.worker.interface import TaskError

if TYPE_CHECKING:
    from numpy.typing import NDArray

FILE = "values.tensors"

TEXT = "str"
"""The dtype of text. Its bytes are a JSON list of the strings."""

UNSIGNED_FLOAT = "f8E8M0FNU"
"""It holds only powers of two."""

_WORD_LENGTH = 5

Role = Literal["output", "gradient", "input", "argument", "buffer", "attribute", "changed"]
"""What a tensor is to the call that it was recorded from. All but the first two are as the call left them.

An argument lies in a container that the call was given. A buffer or an attribute is the model's own, and one that has
changed since loading comes with a tensor of the same name, "changed", which marks where.
A large unchanged one has no data.
"""

DTYPES = {
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    "i1": "bool",
    "i2": "int2",
    "i4": "int4",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "ui2": "uint2",
    "ui4": "uint4",
    "ui8": "uint8",
    "ui16": "uint16",
    "ui32": "uint32",
    "ui64": "uint64",
}
"""Our name → the name in PyTorch, and in numpy or ml_dtypes."""

SPELLINGS = {
    **{name: name for name in DTYPES},
    **{f"si{bits}": f"i{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"*{bits}": f"ui{bits}" for bits in (8, 16, 32, 64)},
    "cf64": "c64",
    "cf128": "c128",
}
"""A name that IREE's tools take, or one of ours → ours."""


def dtype_named(name: str) -> str:
    """Our name for a dtype of numpy or PyTorch."""
    for ours, theirs in DTYPES.items():
        if theirs == name:
            return ours
    raise TaskError(f"abreast cannot pass a tensor of {name}. Cast it to one of {', '.join(DTYPES.values())}.")


def bounds(dtype: str) -> tuple[int, int]:
    """The least and the most that an integer type holds."""
    bits = int(dtype.lstrip("ui"))
    if dtype == "i1" or dtype.startswith("u"):
        return 0, 2**bits - 1
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


def is_integer(dtype: str) -> bool:
    """A boolean is one too."""
    return dtype.startswith(("i", "ui"))


def byte_size(dtype: str, count: int) -> int:
    """Of this many elements. A boolean takes a byte, and other narrow integers are packed."""
    if dtype == "i1":
        return count
    bits = int(re.findall(r"\d+", dtype)[0])
    return (count * bits + 7) // 8


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    name: str = ""
    role: Role = "output"
    item: int | None = None
    """Its place in a sequence of tensors, if it is part of one."""

    @classmethod
    def of(cls, values: Any, dtype: str | None = None, name: str = "") -> "Tensor":
        """The values, converted to `dtype` if one is given."""
        import numpy as np

        from abreast.worker import narrow

        array = np.asarray(values)
        if dtype == TEXT or (dtype is None and array.dtype.kind in "USOT"):
            texts = [_text(item) for item in np.asarray(values, object).flat]
            return cls(TEXT, array.shape, json.dumps(texts).encode(), name)
        dtype = dtype or dtype_named(array.dtype.name)
        if dtype in narrow.DTYPES:
            return cls(dtype, array.shape, narrow.encode(array, dtype), name)
        return cls(dtype, array.shape, array.astype(DTYPES[dtype], copy=False).tobytes(), name)

    def array(self) -> "NDArray[Any]":
        """The values, only to be read. A float that numpy lacks comes as float32, and such an integer as a byte."""
        import numpy as np

        from abreast.worker import narrow

        if self.dtype == TEXT:  # An array of objects, since one of numpy's own strings drops a final NUL.
            return np.array(json.loads(self.data), object).reshape(self.shape)
        if self.dtype in narrow.DTYPES:
            return narrow.decode(self.data, self.dtype, math.prod(self.shape)).reshape(self.shape)
        return np.frombuffer(self.data, DTYPES[self.dtype]).reshape(self.shape)

    @property
    def signature(self) -> str:
        return "x".join([*map(str, self.shape), self.dtype])


def _text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if not isinstance(item, str):
        raise TaskError(f"abreast cannot pass a tensor of {type(item).__name__}. Give numbers or text.")
    return item


def save(tensors: Sequence[Tensor], path: Path) -> None:
    """One line of JSON, then each tensor's bytes."""
    header = [
        [tensor.dtype, tensor.shape, len(tensor.data), tensor.name, tensor.role, tensor.item] for tensor in tensors
    ]
    with path.open("wb") as file:
        file.write(json.dumps(header).encode() + b"\n")
        file.writelines(tensor.data for tensor in tensors)


def load(path: Path) -> list[Tensor]:
    with path.open("rb") as file:
        header = json.loads(file.readline())
        return [Tensor(dtype, tuple(shape), file.read(size), *labels) for dtype, shape, size, *labels in header]


def _without_data(path: Path) -> list[Tensor]:
    with path.open("rb") as file:
        return [Tensor(dtype, tuple(shape), b"", *labels) for dtype, shape, _, *labels in json.loads(file.readline())]


def signatures(path: Path) -> list[str]:
    """The shapes in a file, which is not read further."""
    return [tensor.signature for tensor in _without_data(path)]


def names(path: Path) -> list[str]:
    return [tensor.name for tensor in _without_data(path)]


def summary(path: Path) -> str:
    """The shapes in a file with their names, for people."""
    return ", ".join(f"{tensor.name}: {tensor.signature}".removeprefix(": ") for tensor in _without_data(path))


def seeded(dtype: str, shape: Sequence[int], seed: Sequence[int], span: tuple[float, float] | None = None) -> Tensor:
    """Values from `span`, less its upper end. With none, floats are standard normal and integers are 0 or 1."""
    import numpy as np

    # Unlike Generator, RandomState promises the same stream in every version of numpy.
    random, size = np.random.RandomState(list(seed)), tuple(shape)
    if dtype == TEXT:
        letters = random.randint(ord("a"), ord("z") + 1, (*size, _WORD_LENGTH), dtype=np.uint8)
        return Tensor.of(letters.view(f"S{_WORD_LENGTH}").reshape(size), TEXT)
    if is_integer(dtype):
        low, high = span or (0, 2)
        wide = np.uint64 if dtype == "ui64" else np.int64
        return Tensor.of(random.randint(int(low), int(high), size, dtype=wide), dtype)
    values: Any = random.uniform(*span, size) if span else random.standard_normal(size)
    if dtype.startswith("c"):
        values = values + 1j * random.standard_normal(size)
    if dtype == UNSIGNED_FLOAT:
        values = np.abs(values)
    return Tensor.of(values, dtype)


def seed_of(name: str) -> int:
    """A part of a seed that follows from a name alone."""
    return zlib.crc32(name.encode())
