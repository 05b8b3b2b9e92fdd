import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from abreast.api import Builder, InputError, Needs, Program, Step, Task
from abreast.api.benchmark import AnyBenchmark
from abreast.api.programs import TorchBenchProgram
from abreast.schema.files import read_text
from abreast.schema.settings.model import File, blamed_on
from abreast.sources.torch.source import TORCH, ModuleSource
from abreast.sources.torchbench.worker.tasks import DATA, PACKAGE, BenchmarkModel, Unpack

_ARCHIVE = ".tar.gz"
_DOWNLOAD = re.compile(r"""^[^#\n]*checkout_s3_data\(\s*["'](INPUT_TARBALLS|MODEL_PKLS)["'],\s*["']([\w./-]+)""", re.M)
_HOST = re.compile(r"""S3_URL_BASE = ["'](http[^"']+)""")
# By a word in a model's code: a library that takes seconds to import, which the fork server then does once.
_SLOW_IMPORTS = {"vision": "torchvision", "huggingface": "transformers.modeling_utils", "timm": "timm"}


class TorchBenchSource(ModuleSource):
    key = "torchbench"
    formats = (TorchBenchProgram,)
    extra = "torch"
    makes_its_inputs = True
    is_defined_by_its_folder = False

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        return [(benchmark.options.torchbench or "", self.key)]

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        options = benchmark.options
        folder = benchmark.path(options.torchbench or "").resolve()
        with blamed_on(self.key, benchmark.folder, benchmark.root):
            package = _package_around(folder)
            downloads = dict(_downloads(folder, package))
        data = []
        for place, url in downloads.items():
            file = builder.locate(url, self.key)
            if url.endswith(_ARCHIVE):
                data.append((DATA, builder.perform(Step(Unpack(file), cacheable=True)).folder))
            else:
                data.append((place, file))
        name, batch_size = folder.relative_to(package.parent), benchmark.variant.batch_size
        recipe = BenchmarkModel(package.parent, name, tuple(data), batch_size, options.args, seed=options.seed)
        code = (folder / "__init__.py").read_bytes()
        preload = tuple(module for word, module in _SLOW_IMPORTS.items() if word.encode() in code)
        own = Needs(preload=preload, user_code=folder.is_relative_to(benchmark.root), unbounded=True)
        return TorchBenchProgram(recipe, needs=TORCH | own)

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]] | None:
        return None

    def with_weights_of(self, program: Program, own: Builder, other: Program, others: Builder) -> Program | None:
        return None


def _package_around(folder: Path) -> Path:
    package = next((parent for parent in folder.parents if parent.name == PACKAGE), None)
    if package is None or not (folder / "__init__.py").is_file():
        raise InputError(f"it names no package inside {PACKAGE}. Give a folder such as {PACKAGE}/models/resnet18.")
    return package


def _downloads(folder: Path, package: Path) -> Iterator[tuple[str, str]]:
    """What the model's install.py would fetch, and the checkout lacks: its place in the package, and its URL."""
    script, helper = folder / "install.py", package.parent / "utils" / "s3_utils.py"
    for kind, name in _DOWNLOAD.findall(read_text(script) if script.is_file() else ""):
        remote = f"data/{name}" if kind == "INPUT_TARBALLS" else f"models/{name}"
        place = f"{DATA}/{name.removesuffix(_ARCHIVE)}" if name.endswith(_ARCHIVE) else remote
        if ".." in Path(place).parts:
            raise InputError(f'install.py downloads "{name}", which lies outside {PACKAGE}. Correct it.')
        if (package / place).exists():
            continue
        host = _HOST.search(read_text(helper) if helper.is_file() else "")
        if host is None:
            raise InputError(f"utils/s3_utils.py does not say where {name} is. Have `setup` run install.py.")
        yield place, f"{host[1]}/{remote}"
