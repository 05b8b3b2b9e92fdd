"""`inputs` and `expected`: shapes to fill from a seed, constants, ranges and files."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import InputError
from abreast.schema.settings.model import Download, File, blamed_on
from abreast.schema.sizes import MAX_DIMENSIONS, MAX_ELEMENTS
from abreast.suite.fetch import locate, named_files, resolve
from abreast.worker import TaskError
from abreast.worker.tensors import DTYPES, Tensor, bounds, item_size, seeded

_SHAPE = re.compile(rf"((?:[0-9]{{1,100}}x)*+)({'|'.join(DTYPES)})(?:\s*+=\s*+(.+))?", re.DOTALL)
_ARRAYS = (".npy", ".npz")


@dataclass(frozen=True)
class ValueSpec:
    """One entry of the list. With no dtype, it is a file that tells its own shapes."""

    dtype: str | None = None
    shape: tuple[int, ...] = ()
    file: File | None = None
    span: tuple[float, float] | None = None
    constants: tuple[float, ...] = ()


def tensors(key: str, benchmark: AnyBenchmark) -> list[Tensor]:
    """The values that the key "inputs" or "expected" stands for."""
    made = []
    for at, item in enumerate(_items(key, benchmark)):
        path = locate(item.file, key, benchmark).path if item.file else None
        with blamed_on(key, benchmark.folder, benchmark.root):
            if path:
                made += list(_read(path, item))
            else:
                made.append(_filled(item, [benchmark.options.seed, at]))
    return made


def check_files(benchmarks: Iterable[AnyBenchmark]) -> None:
    """Refuse a missing file or a wrong shape before any long work. Nothing is downloaded."""
    for benchmark in benchmarks:
        if benchmark.options.skip:
            continue
        for file, key in (*named_files(benchmark), *stored_files(benchmark)):
            with blamed_on(key, benchmark.folder, benchmark.root):
                resolve(file, key, benchmark)


def stored_files(benchmark: AnyBenchmark) -> list[tuple[File, str]]:
    """The files of inputs and expected outputs, each with its key."""
    files = []
    for key in ("inputs", "expected"):
        files += [(item.file, key) for item in _items(key, benchmark) if item.file]
    return files


def parse(given: File) -> ValueSpec:
    if isinstance(given, Download):
        shaped = parse(given.shape) if given.shape else ValueSpec()
        return ValueSpec(shaped.dtype, shaped.shape, given)
    found = _SHAPE.fullmatch(given.strip())
    if not found:
        if not given.lower().endswith(_ARRAYS):
            raise InputError(
                f'"{given[:200]}" is neither a shape nor a file of arrays. '
                "Write 2x3xf32, 1xi64=20, 4xi32=0..100, 2x3xf32=@x.bin, x.npy or x.npz."
            )
        return ValueSpec(file=given)
    shape, dtype, value = tuple(int(size) for size in found[1].split("x")[:-1]), found[2], found[3]
    if len(shape) > MAX_DIMENSIONS:
        raise InputError(f'"{given[:200]}" has more than {MAX_DIMENSIONS} dimensions. Join some.')
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise InputError(f'"{given[:200]}" has more than {MAX_ELEMENTS} elements. Make it smaller.')
    if value is None:
        return ValueSpec(dtype, shape)
    if value.startswith("@"):
        return ValueSpec(dtype, shape, value[1:] or "@")
    try:
        return _with_value(dtype, shape, value)
    except ValueError as error:
        raise InputError(f'"{given[:200]}" has a wrong value: {error}.') from None


def _items(key: str, benchmark: AnyBenchmark) -> list[ValueSpec]:
    given = getattr(benchmark.options, key)
    with blamed_on(key, benchmark.folder, benchmark.root):
        if isinstance(given, list):
            return [parse(item) for item in given]
        return [] if given is None else [parse(given)]


def _with_value(dtype: str, shape: tuple[int, ...], value: str) -> ValueSpec:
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
    whole = dtype[0] in "iu"
    try:
        number = int(word) if whole else float(word)
    except ValueError:
        wanted = "a whole number" if whole else "a number"
        raise ValueError(f"write {wanted} or a range after =, as in 20 or 0..100") from None
    if whole:
        least, most = bounds(dtype)
        if not least <= number <= most + beyond:
            raise ValueError(f"{dtype} holds {least} to {most}")
    elif math.isfinite(number):
        kind = np.dtype("float32" if dtype == "bf16" else DTYPES[dtype])
        with np.errstate(over="ignore"):
            if np.isinf(kind.type(number)):
                raise ValueError(f"{dtype} holds at most {np.finfo(kind).max:.5g}, or inf")
    return number


def _filled(item: ValueSpec, seed: list[int]) -> Tensor:
    assert item.dtype is not None
    if not item.constants:
        return seeded(item.dtype, item.shape, seed, item.span)
    values = np.array(item.constants, DTYPES[item.dtype] if item.dtype[0] in "iu" else np.float64)
    full = np.broadcast_to(values[0], item.shape) if len(values) == 1 else values.reshape(item.shape)
    return Tensor.of(full, item.dtype)


def _read(path: Path, item: ValueSpec) -> Iterator[Tensor]:
    if item.dtype and path.suffix.lower() not in _ARRAYS:
        wanted, size = math.prod(item.shape) * item_size(item.dtype), path.stat().st_size
        if size != wanted or not path.is_file():
            raise InputError(f"{path.name} has {size} bytes, but its shape takes {wanted}. Correct the shape.")
        yield Tensor(item.dtype, item.shape, path.read_bytes())
        return
    try:
        for tensor in _arrays(path):
            if item.dtype and (item.dtype, item.shape) != (tensor.dtype, tensor.shape):
                raise InputError(f"{path.name} holds {tensor.signature}. Correct the shape, or give the file alone.")
            yield tensor
    except (ValueError, EOFError, BadZipFile, IsADirectoryError, MemoryError):
        raise InputError(
            f"{path.name} is not a whole .npy or .npz file of numbers. Save it again, or give a raw file's shape."
        ) from None
    except TaskError as error:
        raise InputError(f"{path.name}: {error}") from None


def _arrays(path: Path) -> Iterator[Tensor]:
    """IREE's tools write several arrays into one .npy file, one after another."""
    with path.open("rb") as file:
        while True:
            loaded = np.load(file, allow_pickle=False)
            if not isinstance(loaded, np.ndarray):
                yield from (Tensor.of(loaded[name], name=name) for name in loaded.files)
                return
            yield Tensor.of(loaded)
            if not file.peek(1):
                return
