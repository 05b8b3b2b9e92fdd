"""A model's files, as local paths with their digests."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from abreast.api import Artifact
from abreast.api.benchmark import AnyBenchmark
from abreast.cache import digests, trees
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import has_byte_order_mark
from abreast.schema.settings.model import MODEL_NAME, Download, File, blamed_on
from abreast.suite.network import downloads, hub, pins

_LFS_POINTER = b"version https://git-lfs."
_KEYS_OF_MLIR = ("mlir", "modules", "tuning-spec")


def named_files(benchmark: AnyBenchmark) -> Iterator[tuple[File, str]]:
    """Each file that its source and its engine would look for, with its key."""
    yield from benchmark.source.files(benchmark)
    yield from benchmark.engine.files(benchmark)


def locate(file: File, key: str, benchmark: AnyBenchmark, beside: Sequence[str] = ()) -> Artifact:
    """`beside` are the files that hold its data, by their paths from its folder."""
    with blamed_on(key, benchmark.folder, benchmark.root):
        found = resolve(file, key, benchmark)
        if isinstance(found, hub.Address):
            path = _from_hub(found, beside)
        elif isinstance(found, Download):
            name = downloads.name_of(found.url)
            path = downloads.obtain({name: _remote(found, benchmark)}) / name
        else:
            path = found
        if beside:
            return _with_data(path, beside)
        return trees.artifact(path)


def resolve(file: File, key: str, benchmark: AnyBenchmark) -> Path | hub.Address | Download:
    """Where the file is, as far as can be told with no network."""
    file = as_download(file)
    if isinstance(file, Download):
        return file
    if file.startswith(hub.SCHEME):
        return hub.Address.parse(file)
    if "://" in file:
        raise InputError(f'abreast cannot fetch "{file}". Write an address that starts with https:// or hf://.')
    path = benchmark.path(file)
    if not os.path.exists(path):  # noqa: PTH110 - Unlike Path, this takes any text.
        near = [other.name for other in path.parent.glob("*") if other.name != MODEL_NAME]
        fix = suggestion(path.name, near) if near else "Give a path from the model's folder."
        raise InputError(f'there is no file "{file}". {fix}')
    _refuse_if_spoilt(path, key)
    return path.resolve()


def as_download(file: File) -> File:
    if isinstance(file, str) and file.startswith(("http://", "https://")):
        return Download(url=file)
    return file


def _remote(download: Download, benchmark: AnyBenchmark) -> downloads.Remote:
    if download.sha256:
        return downloads.Remote(download.url, download.sha256.lower())
    return pins.remote(download.url, (benchmark.locked_in or benchmark.root) / pins.LOCK_NAME)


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


def _from_hub(address: hub.Address, beside: Sequence[str]) -> Path:
    if address.is_folder:
        return downloads.obtain(hub.pretrained(address))
    files = {address.name: hub.file(address)}
    for name in beside:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f'its external data "{name}" lies outside its folder. Save the model with its data.')
        files[name] = hub.file(address.beside(name))
    return downloads.obtain(files) / address.name


def _with_data(file: Path, beside: Sequence[str]) -> Artifact:
    data = {name: digests.of_file(file.parent / name) for name in beside}
    for name, digest in data.items():
        if digest == digests.ABSENT:
            raise InputError(f'its external data "{name}" is not beside it. Put it there, or fetch the model by hf://.')
    return Artifact(file, digests.of_value([digests.of_file(file), data]))
