"""A model's files, as local paths with their digests."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from abreast.cache import digests
from abreast.cache.digests import Content
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import has_byte_order_mark
from abreast.schema.model import Download, File
from abreast.suite import downloads, hub
from abreast.suite.benchmark import Benchmark
from abreast.suite.find import MODEL_NAME
from abreast.suite.layers import path_of

# In protobuf: an entry whose key is "location", and then its value's length. Reading this needs no ONNX package.
_EXTERNAL_DATA = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x1f])")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[^/]+)?")
_LFS_POINTER = b"version https://git-lfs."
_KEYS_OF_MLIR = ("mlir", "modules", "tuning-spec")


@dataclass(frozen=True)
class Fetched:
    folder: Content  # The model's, less model.toml: a new golden must not cost a new compile.
    options: dict[str, Any]  # All of them, by their keys in the file. A file is a Content.
    files: dict[str, str]  # Name → SHA-256, for the results.


def fetch(benchmark: Benchmark, to_run: bool = True) -> Fetched:
    """An MLIR model's weights, which may be very large, come only if it is to run."""
    own = {name: digest for name, digest in digests.of_folder(benchmark.folder).items() if name != MODEL_NAME}
    files, given = dict(own), benchmark.options
    options = given.model_dump(mode="json") | benchmark.variant.model_dump(mode="json")

    def get(file: File, key: str) -> Content:
        content = locate(file, key, benchmark)
        files[file if isinstance(file, str) else file.url] = content.digest
        return content

    for key, file in (("onnx", given.onnx), ("mlir", given.mlir), ("tuning-spec", given.tuning_spec)):
        options[key] = file and get(file, key)
    for module, written in zip(given.modules or [], options["modules"] or [], strict=True):
        written["mlir"] = get(module.mlir, "modules")
    needed = given.weights if to_run or given.torch else {}
    options["weights"] = {scope: get(file, "weights") for scope, file in needed.items()}
    if given.torch:
        file, name = _code(benchmark)
        options["torch"] = [get(file, "torch"), name]
    if given.huggingface:
        options["huggingface"] = get(_pretrained(benchmark), "huggingface")
    return Fetched(Content(benchmark.folder, digests.of_value(own)), options, files)


def named_files(benchmark: Benchmark) -> Iterator[tuple[File, str]]:
    """Each file that `fetch` would look for, with its key."""
    given = benchmark.options
    single = ((given.onnx, "onnx"), (given.mlir, "mlir"), (given.tuning_spec, "tuning-spec"))
    yield from ((file, key) for file, key in single if file)
    yield from ((module.mlir, "modules") for module in given.modules or [])
    yield from ((file, "weights") for file in given.weights.values())
    if given.torch:
        yield _code(benchmark)[0], "torch"
    if given.huggingface:
        yield _pretrained(benchmark), "huggingface"


def locate(file: File, key: str, benchmark: Benchmark) -> Content:
    with blamed_on(key, benchmark):
        found = resolve(file, key, benchmark)
        if isinstance(found, hub.Address):
            path = _from_hub(found, key)
        elif isinstance(found, Download):
            name = PurePosixPath(unquote(urlsplit(found.url).path)).name.lstrip(".") or "download"
            path = downloads.obtain({name: downloads.Remote(found.url, found.sha256.lower())}) / name
        else:
            path = found
        return _with_external_data(path) if key == "onnx" else Content.of(path)


def resolve(file: File, key: str, benchmark: Benchmark) -> Path | hub.Address | Download:
    """Where the file is, as far as can be told with no network."""
    if isinstance(file, Download):
        return file
    if file.startswith(hub.SCHEME):
        return hub.Address.parse(file)
    if "://" in file:
        raise InputError(f'"{file}" has no digest. Write {{ url = "https://…", sha256 = "…" }}.')
    path = path_of(file, benchmark)
    if not os.path.exists(path):  # noqa: PTH110 - Unlike Path, this takes any text.
        near = [other.name for other in path.parent.glob("*") if other.name != MODEL_NAME]
        fix = suggestion(path.name, near) if near else "Give a path from the model's folder."
        raise InputError(f'there is no file "{file}". {fix}')
    _refuse_if_spoilt(path, key)
    return path.resolve()


def _refuse_if_spoilt(path: Path, key: str) -> None:
    """An engine would report either of these as a syntax error."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise InputError(
            f"{path.name} is only a Git LFS pointer. Run `git lfs pull`, or give the workflow `lfs: true`."
        )
    if key in _KEYS_OF_MLIR and has_byte_order_mark(start):
        raise InputError(f"{path.name} has a byte-order mark, which IREE cannot read. Save it as UTF-8 without one.")


@contextmanager
def blamed_on(key: str, benchmark: Benchmark) -> Iterator[None]:
    """An error in the block gets the model's file and this key as its place."""
    try:
        yield
    except InputError as error:
        origin = benchmark.folder / MODEL_NAME
        shown = origin.relative_to(benchmark.root) if origin.is_relative_to(benchmark.root) else origin
        raise InputError(f"{shown}: {key}: {error}") from None


def _code(benchmark: Benchmark) -> tuple[str, str]:
    file, _, name = (benchmark.options.torch or "").rpartition(":")
    with blamed_on("torch", benchmark):
        if not file or not name.isidentifier():
            raise InputError('it names no function. Write "model.py:build".')
        if all(map(str.isidentifier, file.split("."))) and not (
            file.endswith(".py") or (benchmark.folder / file).exists()
        ):
            raise InputError(f'"{file}" is no file. Write "model.py:{name}", and in it `from {file} import {name}`.')
    return file, name


def _pretrained(benchmark: Benchmark) -> str:
    given = benchmark.options.huggingface or ""
    return f"{hub.SCHEME}{given}/" if _HUB_ID.fullmatch(given) and not (benchmark.folder / given).is_dir() else given


def _from_hub(address: hub.Address, key: str) -> Path:
    if address.is_folder:
        return downloads.obtain(hub.pretrained(address))
    files = {address.name: hub.file(address)}
    path = downloads.obtain(files) / address.name
    for name in external_data(path) if key == "onnx" else []:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f'its external data "{name}" lies outside its folder. Save the model with its data.')
        files[name] = hub.file(address.beside(name))
    return downloads.obtain(files) / address.name


def _with_external_data(model: Path) -> Content:
    data = {name: digests.of_file(model.parent / name) for name in external_data(model)}
    for name in (name for name, digest in data.items() if digest == digests.ABSENT):
        raise InputError(f'its external data "{name}" is not beside it. Put it there, or fetch the model by hf://.')
    return Content(model, digests.of_value([digests.of_file(model), data])) if data else Content.of(model)


def external_data(model: Path) -> list[str]:
    if not model.is_file() or not model.stat().st_size:
        raise InputError(f"{model.name} is empty, or a folder. Give an .onnx file.")
    names = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for end, size in [(found.end(), found[1]) for found in _EXTERNAL_DATA.finditer(content)]:
            length = size[0] if len(size) == 1 else size[0] & 0x7F | size[1] << 7
            names.add(os.fsdecode(content[end : end + length]))
    return sorted(names)
