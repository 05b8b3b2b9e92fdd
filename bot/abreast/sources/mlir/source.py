from collections.abc import Iterable

from abreast.api import Builder, MlirModule, MlirProgram, Needs, Program, Requirement, Source, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.schema.settings.model import File, Module
from abreast.sources.mlir.worker.tasks import ExampleInputs
from abreast.worker import Task

_PARSER = Needs((NUMPY, Requirement("iree.compiler", "iree-base-compiler", "iree")))


class MlirSource(Source):
    key = "mlir"
    formats = (MlirProgram,)

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        yield from ((module.mlir, self.key) for module in self._modules(benchmark))
        yield from ((file, "weights") for file in benchmark.options.weights.values())

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        modules = tuple(
            MlirModule(module.name, builder.locate(module.mlir, self.key), tuple(module.compile_flags))
            for module in self._modules(benchmark)
        )
        weights = {}
        if to_run:  # They may be very large.
            weights = {scope: builder.locate(file, "weights") for scope, file in benchmark.options.weights.items()}
        return MlirProgram(modules, weights)

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]]:
        assert isinstance(program, MlirProgram)
        function = benchmark.options.function or ""
        files = {module.name: module.file for module in program.modules}
        file = files.get(function.rpartition(".")[0], program.modules[-1].file)
        return Step(ExampleInputs(file, function, benchmark.options.seed), _PARSER, cacheable=True)

    def _modules(self, benchmark: AnyBenchmark) -> list[Module]:
        return [Module(name="module", mlir=benchmark.options.mlir or "")]


class ModulesSource(MlirSource):
    key = "modules"

    def _modules(self, benchmark: AnyBenchmark) -> list[Module]:
        return benchmark.options.modules or []
