import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.worker import Artifact, Context, Task
from abreast.worker.recipe import Examples, Recipe

PACKAGE = "torchbenchmark"
DATA = "data/.data"
"""Where in the package the models look for what their archives hold."""


@dataclass(frozen=True)
class Unpack(Task[None]):
    archive: Artifact

    def run(self, context: Context) -> None:
        shutil.unpack_archive(self.archive.path, context.out, "gztar", filter="data")


@dataclass(frozen=True)
class BenchmarkModel(Recipe):
    root: Path  # Of TorchBench's repository.
    folder: Path  # The model's, from there.
    data: tuple[tuple[str, Artifact], ...]  # Each with its place in the package.
    batch_size: int | None
    args: dict[str, Any]
    test: str = "eval"
    device: str = "cpu"

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.torchbench.worker import instance

        return instance.build(self, context), None

    @property
    def title(self) -> str:
        return f"TorchBench's model, args {self.args}"
