from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from abreast.api import Artifact, Builder, InputError, Needs, OnnxProgram, Program, Requirement, Source, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.schema.settings.model import File, blamed_on
from abreast.sources.onnx.worker.tasks import ExampleInputs, ExternalData, Reference, external_data
from abreast.worker import Task

ONNX = Needs((NUMPY, Requirement("onnx", "onnx", "onnx")), preload=("onnx",))

_REFERENCE = ONNX | Needs((Requirement("onnxruntime", "onnxruntime", "onnx"),))


class OnnxSource(Source):
    key = "onnx"
    formats = (OnnxProgram,)
    extra = "onnx"
    has_reference = True

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        return [(benchmark.options.onnx or "", self.key)]

    def beside(self, file: Path) -> list[str]:
        # Without the package, the stage `fetch` says which data is missing.
        return external_data(file) if find_spec("onnx") else []

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        written = benchmark.options.onnx or ""
        graph = builder.locate(written, self.key)
        with blamed_on(self.key, benchmark.folder, benchmark.root):
            if not graph.path.is_file() or not graph.path.stat().st_size:
                raise InputError(f"{graph.path.name} is empty, or a folder. Give an .onnx file.")
        data = builder.perform(Step(ExternalData(graph), ONNX, cacheable=True)).value
        return OnnxProgram(builder.locate(written, self.key, beside=data))

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]]:
        assert isinstance(program, OnnxProgram)
        return Step(ExampleInputs(program.file, benchmark.options.seed), ONNX, cacheable=True)

    def reference(self, program: Program, inputs: Artifact) -> Step[Task[None]]:
        assert isinstance(program, OnnxProgram)
        return Step(Reference(program.file, inputs), _REFERENCE, cacheable=True)
