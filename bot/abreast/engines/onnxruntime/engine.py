from abreast.api import Artifact, Engine, EngineOptions, Needs, OnnxProgram, Requirement, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.engines.onnxruntime.worker.tasks import LoadModel, Probe
from abreast.worker import Loader, Task

_RUNTIME = Needs(preload=("abreast.engines.onnxruntime.worker.runtime",))


class OnnxRuntime(Engine[EngineOptions, OnnxProgram]):
    name = "onnxruntime"
    accepts = (OnnxProgram,)
    requires = (Requirement("numpy", "numpy"), Requirement("onnxruntime", "onnxruntime", "onnx"))
    workers = ("abreast.engines.onnxruntime.worker",)

    def probe(self, benchmark: AnyBenchmark) -> Step[Task[str]] | None:
        if benchmark.device == "cpu":
            return None
        return Step(Probe(benchmark.device, tuple(benchmark.options.run_flags)), _RUNTIME)

    def load(self, benchmark: AnyBenchmark, program: OnnxProgram, inputs: Artifact) -> Step[Loader]:
        flags = tuple(benchmark.options.run_flags)
        loader = LoadModel(program.file, inputs, benchmark.device, benchmark.variant.threads, flags)
        return Step(loader, _RUNTIME, cacheable=True)

    def is_reference(self, benchmark: AnyBenchmark) -> bool:
        return benchmark.device == "cpu" and benchmark.source.formats[0] is OnnxProgram
