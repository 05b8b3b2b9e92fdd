from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from abreast.api import Artifact, Builder, InputError, Needs, OnnxProgram, Program, Requirement, Source, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.schema.settings.model import File, blamed_on
from abreast.sources import arranging
from abreast.sources.onnx.worker.graph import describe
from abreast.sources.onnx.worker.tasks import Describe, Reference
from abreast.worker import Task, Tensor

ONNX = Needs((NUMPY, Requirement("onnx", "onnx", "onnx")), preload=("onnx",))

REFERENCE = ONNX | Needs((Requirement("onnxruntime", "onnxruntime", "onnx"),))


class OnnxSource(Source):
    key = "onnx"
    formats = (OnnxProgram,)
    extra = "onnx"
    takes_dims = True
    has_reference = True

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        return [(benchmark.options.onnx or "", self.key)]

    def beside(self, file: Path) -> list[str]:
        # Without the package, the stage `fetch` says which data is missing.
        return list(describe(file).external_data) if find_spec("onnx") else []

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        written = benchmark.options.onnx or ""
        graph = builder.locate(written, self.key)
        with blamed_on(self.key, benchmark.folder, benchmark.root):
            if not graph.path.is_file() or not graph.path.stat().st_size:
                raise InputError(f"{graph.path.name} is empty, or a folder. Give an .onnx file.")
        found = builder.perform(Step(Describe(graph), ONNX, cacheable=True)).value
        return OnnxProgram(
            builder.locate(written, self.key, beside=found.external_data),
            declared_inputs=found.inputs,
            output_names=found.output_names,
            has_state=found.is_random,
        )

    def arrange(self, benchmark: AnyBenchmark, program: Program, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if program.declared_inputs is None:
            return inputs
        return arranging.arrange(benchmark, program.declared_inputs, inputs)

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]]:
        if program.declared_inputs is None:
            with blamed_on(self.key, benchmark.folder, benchmark.root):
                raise InputError("the file is not in ONNX's own format, so its inputs are not known. Add `inputs`.")
        return arranging.example_inputs(benchmark, program.declared_inputs, ONNX)

    def reference(self, program: Program, inputs: Artifact) -> Step[Task[None]]:
        assert isinstance(program, OnnxProgram)
        return Step(Reference(program.file, inputs), REFERENCE, cacheable=True)
