import shlex
import sys
from dataclasses import dataclass

from abreast.engines.iree.worker import weights
from abreast.worker import Artifact, Context, Loader, Session, Task, tensors
from abreast.worker.generation import Phase
from abreast.worker.nodes import Node
from abreast.worker.recipe import Recipe

MLIR_FILE = "model.mlir"

_OLDEST_OPSET_THAT_IREE_LOWERS = 17


def onnx_flags(inline: bool) -> list[str]:
    flags = ["--opset-version", str(_OLDEST_OPSET_THAT_IREE_LOWERS)]
    if not inline:
        flags += ["--externalize-params", "--num-elements-threshold", str(weights.FEWEST_ELEMENTS)]
        flags += ["--params-scope", weights.SCOPE]
    return flags


@dataclass(frozen=True)
class ImportTorch(Task[list[str]]):
    """Gives the names of the outputs."""

    recipe: Recipe
    inputs: Artifact
    inline: bool

    def run(self, context: Context) -> list[str]:
        from abreast.engines.iree.worker import from_torch, provenance
        from abreast.sources.torch.worker.flat import ready_to_export

        module, inputs = ready_to_export(self.recipe, self.inputs, context)
        names = from_torch.export(module, inputs, context.out / MLIR_FILE, self.inline)
        shapes = " ".join(tensors.signatures(self.inputs.path))
        how = f"abreast export (torch.export and FxImporter) of {self.recipe.title}, inputs {shapes}"
        used = [name for name in ("transformers", "diffusers") if name in sys.modules]
        provenance.record(context, context.out / MLIR_FILE, how, ["torch", "iree-base-compiler", *used])
        return names


@dataclass(frozen=True)
class ImportOnnx(Task[None]):
    file: Artifact
    inline: bool

    def run(self, context: Context) -> None:
        from iree.compiler.tools.import_onnx import __main__ as importer

        from abreast.engines.iree.worker import provenance

        model, archive, mlir = self.file.path, weights.archive(context.out), context.out / MLIR_FILE
        flags = onnx_flags(self.inline)
        importer.main(importer.parse_arguments([str(model), *flags, "--save-params-to", str(archive), "-o", str(mlir)]))
        line = ["iree-import-onnx", model.name, *flags, "--save-params-to", archive.name, "-o", MLIR_FILE]
        provenance.record(context, mlir, shlex.join(line), ["onnx", "iree-base-compiler"])


@dataclass(frozen=True)
class SeedWeights(Task[None]):
    """An archive for each scope that the program reads, and that the model does not give."""

    files: tuple[Artifact, ...]
    given: tuple[str, ...]
    seed: int

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker import seeding

        seeding.seed_weights([file.path for file in self.files], self.given, self.seed, context)


@dataclass(frozen=True)
class Unit:
    """One run of the compiler, in the source's folder."""

    source: str  # From the staged folder, or absolute.
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Compile(Task[dict[str, float]]):
    units: tuple[Unit, ...]

    def run(self, context: Context) -> dict[str, float]:
        from abreast.engines.iree.worker import compiler

        return compiler.compile_units(self.units, context)


@dataclass(frozen=True)
class Probe(Task[str]):
    device: str
    flags: tuple[str, ...]

    def run(self, context: Context) -> str:
        from abreast.engines.iree.worker import runtime

        return runtime.probe(self.device, self.flags)


@dataclass(frozen=True)
class FunctionCall:
    function: str
    arguments: tuple[int | tuple[int, int], ...]  # The position of an input, or of an earlier call and of its result.


@dataclass(frozen=True)
class LoadModules(Loader):
    modules: Artifact
    weights: dict[str, tuple[Artifact, ...]]
    inputs: Artifact
    function: str | None
    device: str
    threads: int
    flags: tuple[str, ...]
    calls: tuple[FunctionCall, ...] = ()  # In place of `function`.
    generates: bool = False
    phase: Phase | None = None

    def load(self, context: Context) -> Session:
        from abreast.engines.iree.worker import runtime

        return runtime.load(self, context)


@dataclass(frozen=True)
class ProbeWithTools(Probe):
    def run(self, context: Context) -> str:
        from abreast.engines.iree.worker import through_tools

        return through_tools.probe(self.device, self.flags)


@dataclass(frozen=True)
class LoadForTools(Loader):
    model: LoadModules
    to_time: bool = False

    def load(self, context: Context) -> Session:
        from abreast.engines.iree.worker.through_tools import Benchmarking, Running

        return Benchmarking(self.model, context) if self.to_time else Running(self.model, context)


@dataclass(frozen=True)
class NameTorch(Task[None]):
    """The MLIR of `ImportTorch`, with named locations."""

    recipe: Recipe
    inputs: Artifact
    inline: bool

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker import named_torch
        from abreast.sources.torch.worker.flat import ready_to_export

        named_torch.export(*ready_to_export(self.recipe, self.inputs, context), context.out / MLIR_FILE, self.inline)


@dataclass(frozen=True)
class NameOnnx(Task[None]):
    """The MLIR of `ImportOnnx`, with named locations."""

    file: Artifact
    inline: bool

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker import named_onnx

        named_onnx.export(self.file.path, context.out / MLIR_FILE, self.inline)


@dataclass(frozen=True)
class Dispatch:
    name: str  # Equal dispatches share one.
    layer: str
    place: str


@dataclass(frozen=True)
class Dispatches:
    in_order: list[Dispatch]
    nodes: dict[str, int]  # How many each layer has before fusion.


@dataclass(frozen=True)
class ListDispatches(Task[Dispatches]):
    units: tuple[Unit, ...]
    function: str = ""  # The only one whose dispatches are wanted.

    def run(self, context: Context) -> Dispatches:
        from abreast.engines.iree.worker import dispatches

        return dispatches.listed(self.units, self.function, context)


@dataclass(frozen=True)
class CompileDispatches(Task[None]):
    """A module for each executable, which times its dispatches apart from the model."""

    units: tuple[Unit, ...]

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker import dispatches

        dispatches.compile_apart(self.units, context)


@dataclass(frozen=True)
class LoadProfiled(Loader):
    model: LoadModules
    dispatches: Dispatches
    source: str
    apart: Artifact | None  # What `CompileDispatches` wrote.

    def load(self, context: Context) -> Session:
        from abreast.engines.iree.worker import profiling

        return profiling.load(self, context)


@dataclass(frozen=True)
class ListNodes(Task[list[Node]]):
    file: Artifact
    function: str | None

    def run(self, context: Context) -> list[Node]:
        from abreast.engines.iree.worker.cutting import Function

        return Function(self.file.path, self.function).nodes


@dataclass(frozen=True)
class Cut(Task[None]):
    file: Artifact
    function: str | None
    outputs: tuple[str, ...]
    inputs: tuple[str, ...] | None

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker.cutting import Function

        Function(self.file.path, self.function).save_cut(self.outputs, self.inputs, context.out / MLIR_FILE)


@dataclass(frozen=True)
class EagerValues(Task[None]):
    """What PyTorch computes at these nodes of the exported graph."""

    recipe: Recipe
    inputs: Artifact
    keys: tuple[str, ...]

    def run(self, context: Context) -> None:
        from abreast.engines.iree.worker import named_torch
        from abreast.sources.torch.worker.flat import ready_to_export

        context.cacheable = False  # They are large, and are used once.
        found = named_torch.values(*ready_to_export(self.recipe, self.inputs, context), self.keys)
        tensors.save(found, context.out / tensors.FILE)
