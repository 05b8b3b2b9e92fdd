from pathlib import Path

from abreast.api import Artifact, Builder, Engine, EngineOptions, Failure, Needs, OnnxProgram, Requirement, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.engines.onnxruntime import reproduce
from abreast.engines.onnxruntime.flags import flags_of, uses_tf32
from abreast.engines.onnxruntime.worker.tasks import LoadModel, LoadProfiled, NameLayers, Probe
from abreast.sources.onnx.source import REFERENCE
from abreast.sources.torch.source import graph_inputs
from abreast.worker import Loader, Task

_RUNTIME = Needs(preload=("abreast.engines.onnxruntime.worker.runtime",))


class OnnxRuntime(Engine[EngineOptions, OnnxProgram]):
    name = "onnxruntime"
    accepts = (OnnxProgram,)
    requires = (Requirement("numpy", "numpy"), Requirement("onnxruntime", "onnxruntime", "onnx"))
    workers = ("abreast.engines.onnxruntime.worker",)
    generates = True

    def probe(self, benchmark: AnyBenchmark) -> Step[Task[str]] | None:
        if benchmark.device == "cpu":
            return None
        return Step(Probe(benchmark.device, flags_of(benchmark)), _RUNTIME)

    def load(self, benchmark: AnyBenchmark, program: OnnxProgram, inputs: Artifact) -> Step[Loader]:
        return Step(_loader(benchmark, program, inputs), _RUNTIME, cacheable=True)

    def profile(
        self, benchmark: AnyBenchmark, program: OnnxProgram, inputs: Artifact, builder: Builder
    ) -> Step[Loader]:
        if program.decode:  # Each of a language model's graphs is profiled as a model of its own.
            inputs = graph_inputs(program, inputs, builder)
            program = OnnxProgram(program.decode if program.phase == "decode" else program.file)
        model = _loader(benchmark, program, inputs)
        layers = builder.perform(Step(NameLayers(model), REFERENCE, cacheable=True)).value
        return Step(LoadProfiled(model, layers), _RUNTIME, cacheable=True)

    def reproduce(self, benchmark: AnyBenchmark, failure: Failure[OnnxProgram], out: Path) -> list[str]:
        return [] if failure.program.decode else reproduce.lines(benchmark, failure, out)

    def precision(self, benchmark: AnyBenchmark) -> str:
        return "fp16" if uses_tf32(benchmark) else "fp32"  # TF32 has as many bits of precision.

    def is_reference(self, benchmark: AnyBenchmark) -> bool:
        return benchmark.device == "cpu" and benchmark.source.formats[0] is OnnxProgram


def _loader(benchmark: AnyBenchmark, program: OnnxProgram, inputs: Artifact) -> LoadModel:
    flags = flags_of(benchmark)
    return LoadModel(
        program.file, inputs, benchmark.device, benchmark.variant.threads, flags, program.decode, program.phase
    )
