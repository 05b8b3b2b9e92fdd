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
        options, address = benchmark.options, _address(benchmark)
        args = {"use_cache": True} | options.args if options.generates else options.args
        recipe = Pretrained(builder.locate(address, self.key), args, seed=options.seed)
        tokenizer = options.tokenizer or f"{address.rstrip('/')}/tokenizer.json"
        return self.for_its_task(benchmark, TorchProgram(recipe, needs=TORCH | TRANSFORMERS), builder, tokenizer)


def _address(benchmark: AnyBenchmark) -> str:
    given = benchmark.options.huggingface or ""
    if _HUB_ID.fullmatch(given) and not (benchmark.folder / given).is_dir():
        return f"hf://{given}/"
    return given
