from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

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
from abreast.api.graph import Graph
from abreast.engines.iree import compiling, importing, reproduce, targets
from abreast.engines.iree.graph import MlirGraph
from abreast.engines.iree.options import IreeBenchmark, IreeOptions, IreeProgram
from abreast.engines.iree.worker.tasks import (
    Compile,
    CompileDispatches,
    FunctionCall,
    ListDispatches,
    LoadForTools,
    LoadModules,
    LoadProfiled,
    Probe,
    ProbeWithTools,
)
from abreast.schema.settings.model import File
from abreast.sources.torch.source import graph_inputs
from abreast.worker import Loader, Task

if TYPE_CHECKING:
    from abreast.suite.layout import Layout

_RUNTIME = Needs(preload=("abreast.engines.iree.worker.runtime",))
_PROFILES_A_CALL = ("cpu",)  # The other drivers cannot time each dispatch inside a call.


class Iree(Engine[IreeOptions, IreeProgram]):
    name = "iree"
    accepts = (MlirProgram, TorchProgram, OnnxProgram)
    Options = IreeOptions
    requires = (Requirement("numpy", "numpy"), Requirement("iree.runtime", "iree-base-runtime", "iree"))
    workers = ("abreast.engines.iree.worker",)
    extras = ("iree", "onnx", "models")
    packages = ("iree-base-compiler",)
    signless_integers = True
    generates = True

    def required_for(self, benchmark: IreeBenchmark) -> tuple[Requirement, ...]:
        return () if _uses_tools(benchmark) else self.requires

    def unsupported(self, benchmark: IreeBenchmark) -> str | None:
        if _uses_tools(benchmark) and (benchmark.options.calls or benchmark.options.generates):
            return "iree-run-module calls only one function"
        return None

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
        if _uses_tools(benchmark):
            return Step(ProbeWithTools(benchmark.device, tuple(benchmark.options.run_flags)))
        return Step(Probe(benchmark.device, tuple(benchmark.options.run_flags)), _RUNTIME)

    def convert(self, benchmark: IreeBenchmark, program: Program, inputs: Artifact | None, builder: Builder) -> Program:
        return importing.to_mlir(benchmark, program, inputs, builder)

    def compile(self, benchmark: IreeBenchmark, program: IreeProgram) -> Step[Task[dict[str, float]]]:
        return compiling.step(benchmark, program, Compile)

    def load(self, benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact) -> Step[Loader]:
        model = _loader(benchmark, program, inputs)
        if _uses_tools(benchmark):  # No key covers a program that is no part of a package.
            return Step(LoadForTools(model))
        return Step(model, _RUNTIME, cacheable=True)

    def own_timer(self, benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact) -> Loader | None:
        return LoadForTools(_loader(benchmark, program, inputs), to_time=True) if _uses_tools(benchmark) else None

    def profile(
        self, benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact, builder: Builder
    ) -> Step[Loader] | None:
        if benchmark.options.calls:  # The tools invoke one function.
            return None
        named, model = importing.with_names(program, inputs, builder), _loader(benchmark, program, inputs)
        if program.phase:  # Each of a language model's graphs is profiled as a model of its own.
            model = replace(model, function=program.phase, inputs=graph_inputs(program, inputs, builder))
        listing = partial(ListDispatches, function=program.phase or "")
        dispatches = builder.perform(compiling.step(benchmark, named, listing)).value
        apart = None
        if benchmark.device not in _PROFILES_A_CALL:
            apart = builder.perform(compiling.step(benchmark, program, CompileDispatches)).folder
        source = " ".join(module.file.digest for module in program.modules)
        return Step(LoadProfiled(model, dispatches, source, apart))

    def graph(self, benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact, builder: Builder) -> Graph | None:
        if len(program.modules) > 1 or benchmark.options.calls:
            return None
        return MlirGraph(importing.with_names(program, inputs, builder), benchmark.options.function, inputs, builder)

    def reproduce(self, benchmark: IreeBenchmark, failure: Failure[IreeProgram], out: Path) -> list[str]:
        return reproduce.lines(benchmark, failure, out)

    def layout(self) -> "Layout":
        from abreast.engines.iree.suites.layout import IreeLayout  # Planning has no use for it.

        return IreeLayout()


def _uses_tools(benchmark: IreeBenchmark) -> bool:
    return benchmark.settings.runtime == "tools"


def _loader(benchmark: IreeBenchmark, program: IreeProgram, inputs: Artifact) -> LoadModules:
    assert program.compiled is not None
    return LoadModules(
        modules=program.compiled,
        weights=dict(program.weights),
        inputs=inputs,
        function=benchmark.options.function,
        device=benchmark.device,
        threads=benchmark.variant.threads,
        flags=tuple(benchmark.options.run_flags),
        calls=tuple(
            FunctionCall(call.function, tuple(map(_argument, call.inputs))) for call in benchmark.options.calls or ()
        ),
        generates=benchmark.options.generates,
        phase=program.phase,
    )


def _argument(written: int | str) -> int | tuple[int, int]:
    if isinstance(written, int):
        return written
    call, result = written.split(".")
    return int(call), int(result)
