"""Files of values: raw bytes, .npy and .npz."""

import io
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from abreast.schema.errors import InputError, suggestion
from abreast.suite.values import formulas
from abreast.suite.values.entries import ARRAYS, ValueSpec
from abreast.worker import TaskError, narrow
from abreast.worker.tensors import TEXT, Tensor, byte_size, is_integer

_AUTOMATIC_NAME = re.compile(r"arr_\d+")
_ZIP = b"PK"
# ml_dtypes saves float8_e5m2 as this type, which numpy cannot read. Its other types are saved as bytes of no type.
_E5M2 = re.compile(rb"'descr': '[<|]f1'")
_ONE_BYTE = b"'descr': '|V1'"
_START_OF_HEADER = 32

_Array = tuple[NDArray[Any], str | None]
"""With the dtype that its header tells, if numpy lacks that."""


def read(path: Path, spec: ValueSpec, name: str) -> list[Tensor]:
    """With a name, it is one tensor: the file's only one, or the one of that name."""
    if path.name == formulas.FORMULAS:
        return formulas.read(path)
    if spec.dtype and path.suffix.lower() not in ARRAYS:
        return [replace(_raw(path, spec.dtype, spec.shape), name=name)]
    try:
        arrays = _named_arrays(path)
        if name:
            arrays = [(name, _choose(arrays, name, path))]
        return [replace(_tensor(array, spec, path), name=own_name) for own_name, array in arrays]
    except (ValueError, EOFError, BadZipFile, zlib.error, IsADirectoryError, MemoryError):
        raise InputError(
            f"{path.name} is not a whole .npy or .npz file of numbers or text. "
            "Save it again with no Python objects, or give a raw file's shape."
        ) from None
    except TaskError as error:
        raise InputError(f"{path.name}: {error}") from None


def _raw(path: Path, dtype: str, shape: tuple[int, ...]) -> Tensor:
    if dtype == TEXT:
        raise InputError(f"{path.name} is a raw file, which cannot hold text. Save an array of str as .npy.")
    wanted, size = byte_size(dtype, math.prod(shape)), path.stat().st_size
    if size != wanted or not path.is_file():
        raise InputError(f"{path.name} has {size} bytes, but its shape takes {wanted}. Correct the shape.")
    return Tensor(dtype, shape, path.read_bytes())


def _named_arrays(path: Path) -> list[tuple[str, _Array]]:
    content = path.read_bytes()
    if not content.startswith(_ZIP):
        return [("", array) for array in _arrays(content)]
    found = []
    with ZipFile(io.BytesIO(content)) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            if _AUTOMATIC_NAME.fullmatch(name):
                name = ""
            found.append((name, next(_arrays(archive.read(member)))))
    return found


def _arrays(content: bytes) -> Iterator[_Array]:
    """IREE's tools write several arrays into one .npy file, one after another."""
    stream = io.BytesIO(content)
    while True:
        start, dtype = stream.tell(), None
        if found := _E5M2.search(content, start, start + _START_OF_HEADER):
            stream.getbuffer()[found.start() : found.end()] = _ONE_BYTE
            dtype = "f8E5M2"
        yield np.load(stream, allow_pickle=False), dtype
        if stream.tell() == len(content):
            return


def _choose(arrays: list[tuple[str, _Array]], name: str, path: Path) -> _Array:
    by_name = dict(arrays)
    if name in by_name:
        return by_name[name]
    if len(arrays) == 1:
        return arrays[0][1]
    fix = "Give it a file of its own, or put the file in a list if it holds a sequence."
    if any(by_name):
        fix = suggestion(name, filter(None, by_name))
    raise InputError(f'{path.name} holds {len(arrays)} arrays, and none is called "{name}". {fix}')


def _tensor(found: _Array, spec: ValueSpec, path: Path) -> Tensor:
    array, dtype = found
    if array.dtype.kind == "V" and array.dtype.names is None and array.itemsize in (1, 2):
        tensor = _untyped(array, dtype or spec.dtype, path)
    else:
        tensor = Tensor.of(array)
    if spec.dtype and (spec.dtype, spec.shape) != (tensor.dtype, tensor.shape):
        raise InputError(f"{path.name} holds {tensor.signature}. Correct the shape, or give the file alone.")
    return tensor


def _untyped(array: NDArray[Any], dtype: str | None, path: Path) -> Tensor:
    """Of ml_dtypes' types, only bf16 takes two bytes. The others take one, even those with fewer bits."""
    if array.itemsize == byte_size("bf16", 1):
        return Tensor("bf16", array.shape, array.tobytes())
    if dtype is None or dtype == "bf16" or dtype not in narrow.DTYPES:
        example = Tensor("f8E4M3FN", array.shape, b"").signature
        raise InputError(f'{path.name} does not say which one-byte type it holds. Write "{example}=@{path.name}".')
    if is_integer(dtype):
        return Tensor.of(array.view(np.uint8), dtype)
    return Tensor(dtype, array.shape, array.tobytes())
