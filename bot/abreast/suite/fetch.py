"""A model's files, as local paths with their digests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.cache import digests
from abreast.cache.digests import Content
from abreast.schema.errors import InputError, suggestion
from abreast.schema.model import File
from abreast.suite.benchmark import Benchmark
from abreast.suite.find import MODEL_NAME
from abreast.suite.layers import ROOT


@dataclass(frozen=True)
class Fetched:
    folder: Content  # The model's, less model.toml: a new golden must not cost a new compile.
    options: dict[str, Any]  # All of them, by their keys in the file. A file is a Content.
    files: dict[str, str]  # Name → SHA-256, for the results.


def fetch(benchmark: Benchmark, drafts: Path) -> Fetched:
    own = {name: digest for name, digest in digests.of_folder(benchmark.folder).items() if name != MODEL_NAME}
    files, given = dict(own), benchmark.options
    options = given.model_dump(mode="json") | benchmark.variant.model_dump(mode="json")

    def get(file: File, key: str) -> Content:
        content = locate(file, key, benchmark, drafts)
        files[file if isinstance(file, str) else file.url] = content.digest
        return content

    for key, file in (("onnx", given.onnx), ("mlir", given.mlir), ("tuning-spec", given.tuning_spec)):
        options[key] = file and get(file, key)
    options["weights"] = {scope: get(file, "weights") for scope, file in given.weights.items()}
    if given.torch:
        file, colon, name = given.torch.rpartition(":")
        if not colon:
            raise InputError(f'{benchmark.folder / MODEL_NAME}: torch names no function. Write "model.py:build".')
        options["torch"] = [get(file, "torch"), name]
    return Fetched(Content(benchmark.folder, digests.of_value(own)), options, files)


def locate(file: File, key: str, benchmark: Benchmark, drafts: Path) -> Content:
    origin = benchmark.folder / MODEL_NAME
    if not isinstance(file, str) or "://" in file:
        raise InputError(f"{origin}: {key}: only local files can be read. Give a relative path.")
    path = benchmark.root / file.removeprefix(ROOT) if file.startswith(ROOT) else benchmark.folder / file
    if not path.exists():
        near = [other.name for other in path.parent.glob("*") if other.name != MODEL_NAME]
        raise InputError(f'{origin}: {key}: there is no file "{file}". {suggestion(path.name, near)}')
    return Content.of(path.resolve())
