"""Tensors as bytes with a dtype, so that they cross between any two versions of numpy.

Only what needs the values imports numpy. Planning does without it, and a side that runs commands may lack it.
"""

import json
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

Role = Literal["output", "gradient", "input", "buffer"]
"""What a tensor is to the call that it was recorded from. An input or a buffer is as the call left it."""

DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "ui8": "uint8",
    "ui16": "uint16",
    "ui32": "uint32",
    "ui64": "uint64",
}
"""Our name → the name in numpy and PyTorch."""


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


def item_size(dtype: str) -> int:
    return max(1, int(dtype.lstrip("bcfiu")) // 8)


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    name: str = ""
    role: Role = "output"

    @classmethod
    def of(cls, values: Any, dtype: str | None = None, name: str = "") -> "Tensor":
        """The values, converted to `dtype` if one is given."""
        import numpy as np

        array = np.asarray(values)
        if dtype == TEXT or (dtype is None and array.dtype.kind in "USOT"):
            texts = [_text(item) for item in np.asarray(values, object).flat]
            return cls(TEXT, array.shape, json.dumps(texts).encode(), name)
        dtype = dtype or dtype_named(array.dtype.name)
        if dtype != "bf16":
            return cls(dtype, array.shape, array.astype(DTYPES[dtype], copy=False).tobytes(), name)
        wide = array.astype(np.float32).reshape(-1)
        bits = wide.view(np.uint32)
        nearest_even = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) >> 16
        return cls(dtype, array.shape, np.where(np.isnan(wide), 0x7FC0, nearest_even).astype(np.uint16).tobytes(), name)

    def array(self) -> "NDArray[Any]":
        """The values, read-only. numpy has no bf16, so that comes as float32."""
        import numpy as np

        if self.dtype == TEXT:  # An array of objects, since one of numpy's own strings drops a final NUL.
            return np.array(json.loads(self.data), object).reshape(self.shape)
        if self.dtype == "bf16":
            return (np.frombuffer(self.data, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(self.shape)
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
    header = [[tensor.dtype, tensor.shape, len(tensor.data), tensor.name, tensor.role] for tensor in tensors]
    with path.open("wb") as file:
        file.write(json.dumps(header).encode() + b"\n")
        file.writelines(tensor.data for tensor in tensors)


def load(path: Path) -> list[Tensor]:
    with path.open("rb") as file:
        header = json.loads(file.readline())
        return [Tensor(dtype, tuple(shape), file.read(size), *labels) for dtype, shape, size, *labels in header]


def signatures(path: Path) -> list[str]:
    """The shapes in a file, which is not read further."""
    with path.open("rb") as file:
        return [Tensor(dtype, tuple(shape), b"").signature for dtype, shape, *_ in json.loads(file.readline())]


def seeded(dtype: str, shape: Sequence[int], seed: Sequence[int], span: tuple[float, float] | None = None) -> Tensor:
    """Values from `span`, less its upper end. With none, floats are standard normal and integers are 0 or 1."""
    import numpy as np

    # Unlike Generator, RandomState promises the same stream in every version of numpy.
    random = np.random.RandomState(list(seed))
    if dtype.startswith(("i", "ui")):
        low, high = span or (0, 2)
        wide = np.uint64 if dtype == "ui64" else np.int64
        return Tensor.of(random.randint(int(low), int(high), tuple(shape), dtype=wide), dtype)
    real = random.uniform(*span, tuple(shape)) if span else random.standard_normal(tuple(shape))
    return Tensor.of(real + 1j * random.standard_normal(tuple(shape)) if dtype.startswith("c") else real, dtype)
