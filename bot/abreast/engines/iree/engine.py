from collections.abc import Iterable
from pathlib import Path

from abreast.api import (
    Artifact,
    Builder,
    Engine,
    Failure,
    MlirProgram,
    Needs,
    OnnxProgram,
    Program,
    Requirement,
    StageFailed,
    Step,
    TorchProgram,
)
from abreast.engines.iree import compiling, importing, reproduce, targets
from abreast.engines.iree.options import IreeBenchmark, IreeOptions, IreeProgram
from abreast.engines.iree.worker.tasks import LoadModules, Probe
from abreast.schema.settings.model import File
from abreast.worker import Loader, Task

_RUNTIME = Needs(preload=("abreast.engines.iree.worker.runtime",))


class Iree(Engine[IreeOptions, IreeProgram]):
    name = "iree"
    accepts = (MlirProgram, TorchProgram, OnnxProgram)
    Options = IreeOptions
    requires = (Requirement("numpy", "numpy"), Requirement("iree.runtime", "iree-base-runtime", "iree"))
    workers = ("abreast.engines.iree.worker",)
    extras = ("iree", "onnx", "models")
    packages = ("iree-base-compiler",)
    signless_integers = True

    def configure(self, benchmark: IreeBenchmark) -> IreeOptions:
        return benchmark.settings.model_copy(update={"compile_flags": targets.compile_flags(benchmark)})

    def files(self, benchmark: IreeBenchmark) -> Iterable[tuple[File, str]]:
        if benchmark.settings.tuning_spec:
            yield benchmark.settings.tuning_spec, "tuning-spec"

    def probe(self, benchmark: IreeBenchmark) -> Step[Task[str]] | None:
        if problem := targets.foreign_cpu(benchmark):
            raise StageFailed(problem)
        if benchmark.device == "cpu":
            return None
        return Step(Probe(benchmark.device, tuple(benchmark.options.run_flags)), _RUNTIME)

    def convert(self, benchmark: IreeBenchmark, program: Program, inputs: Artifact | None, builder: Builder) -> Program:
        return importing.to_mlir(benchmark, program, inputs, builder)

    def compile(self, benchmark: IreeBenchmark, program: IreeProgram) -> Step[Task[dict[str, float]]]:
        return compiling.step(benchmark, program)

    def load(self, benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact) -> Step[Loader]:
        assert program.compiled is not None
        loader = LoadModules(
            modules=program.compiled,
            weights=dict(program.weights),
            inputs=inputs,
            function=benchmark.options.function,
            device=benchmark.device,
            threads=benchmark.variant.threads,
            flags=tuple(benchmark.options.run_flags),
        )
        return Step(loader, _RUNTIME, cacheable=True)

    def reproduce(self, benchmark: IreeBenchmark, failure: Failure[IreeProgram], out: Path) -> list[str]:
        return reproduce.lines(benchmark, failure, out)
