import re
from collections.abc import Iterable

from abreast.api import Builder, Program, TorchProgram
from abreast.api.benchmark import AnyBenchmark
from abreast.schema.settings.model import File
from abreast.sources.huggingface.worker.tasks import Pretrained
from abreast.sources.torch.source import TORCH, TRANSFORMERS, ModuleSource

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[^/]+)?")


class HuggingFaceSource(ModuleSource):
    key = "huggingface"
    extra = "models"

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        return [(_address(benchmark), self.key)]

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        folder = builder.locate(_address(benchmark), self.key)
        recipe = Pretrained(folder, benchmark.options.args, seed=benchmark.options.seed)
        return TorchProgram(recipe, needs=TORCH | TRANSFORMERS)


def _address(benchmark: AnyBenchmark) -> str:
    given = benchmark.options.huggingface or ""
    if _HUB_ID.fullmatch(given) and not (benchmark.folder / given).is_dir():
        return f"hf://{given}/"
    return given
