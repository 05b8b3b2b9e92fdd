from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from abreast.api import Builder, MlirModule, MlirProgram, Needs, Program, Requirement, Source, StageFailed, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.schema.settings.model import File, Module
from abreast.sources import arranging
from abreast.sources.mlir.worker.tasks import Arguments, ReadArguments, StoresToGlobals, mentions_a_store
from abreast.worker import Task, Tensor

_PARSER = Needs((NUMPY, Requirement("iree.compiler", "iree-base-compiler", "iree")))
_ANY_PARSER = Needs(optional=("iree.compiler",))


@dataclass(frozen=True)
class _Mlir(MlirProgram):
    problem: str = ""
    """Why its arguments could not be read. That matters only if they are needed."""


class MlirSource(Source):
    key = "mlir"
    formats = (MlirProgram,)
    takes_dims = True

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        yield from ((module.mlir, self.key) for module in self._modules(benchmark))
        if not benchmark.options.compile_only:
            yield from ((file, "weights") for files in _weights(benchmark).values() for file in files)

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        modules = tuple(
            MlirModule(module.name, builder.locate(module.mlir, self.key), tuple(module.compile_flags))
            for module in self._modules(benchmark)
        )
        if not to_run:  # The weights may be very large.
            return MlirProgram(modules, {})
        weights = {
            scope: tuple(builder.locate(file, "weights") for file in files)
            for scope, files in _weights(benchmark).items()
        }
        arguments = Arguments()
        if benchmark.options.calls:
            arguments = Arguments(problem="`calls` names inputs by their positions. Write `inputs` as a list.")
        elif _needs_the_arguments(benchmark):
            arguments = builder.perform(_read_arguments(benchmark, modules)).value
        has_state = any(_stores_to_globals(module, builder) for module in modules)
        return _Mlir(modules, weights, arguments.problem, declared_inputs=arguments.declared, has_state=has_state)

    def arrange(self, benchmark: AnyBenchmark, program: Program, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        assert isinstance(program, _Mlir)
        if program.declared_inputs is not None:
            return arranging.arrange(benchmark, program.declared_inputs, inputs)
        if isinstance(benchmark.options.inputs, dict):
            raise StageFailed(program.problem)
        return inputs

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]]:
        assert isinstance(program, _Mlir)
        if program.declared_inputs is None:
            raise StageFailed(program.problem)
        return arranging.example_inputs(benchmark, program.declared_inputs, _PARSER)

    def _modules(self, benchmark: AnyBenchmark) -> list[Module]:
        return [Module(name="module", mlir=benchmark.options.mlir or "")]


class ModulesSource(MlirSource):
    key = "modules"

    def _modules(self, benchmark: AnyBenchmark) -> list[Module]:
        return benchmark.options.modules or []


def _weights(benchmark: AnyBenchmark) -> dict[str, list[File]]:
    return {scope: files if isinstance(files, list) else [files] for scope, files in benchmark.options.weights.items()}


def _needs_the_arguments(benchmark: AnyBenchmark) -> bool:
    """A plain list of inputs spares parsing the model, which may be large, and needs no parser on the side."""
    inputs = benchmark.options.inputs
    if benchmark.options.dims:
        return True
    entries = inputs if isinstance(inputs, list) else [inputs]
    return not all(isinstance(entry, str) and not entry.lower().endswith(".npz") for entry in entries)


def _read_arguments(benchmark: AnyBenchmark, modules: Sequence[MlirModule]) -> Step[Task[Arguments]]:
    function = benchmark.options.function or ""
    files = {module.name: module.file for module in modules}
    file = files.get(function.rpartition(".")[0], modules[-1].file)
    return Step(ReadArguments(file, function), _PARSER, cacheable=True)


def _stores_to_globals(module: MlirModule, builder: Builder) -> bool:
    if not mentions_a_store(module.file.path):
        return False
    return builder.perform(Step(StoresToGlobals(module.file), _ANY_PARSER, cacheable=True)).value
