import shlex
import sys
from dataclasses import dataclass

from abreast.engines.iree.worker import weights
from abreast.worker import Artifact, Context, Loader, Session, Task, tensors
from abreast.worker.recipe import Recipe

MLIR_FILE = "model.mlir"

_OLDEST_OPSET_THAT_IREE_LOWERS = 17


@dataclass(frozen=True)
class ImportTorch(Task[list[str]]):
    """Gives the names of the outputs."""

    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> list[str]:
        from abreast.engines.iree.worker import from_torch, provenance
        from abreast.sources.torch.worker.flat import ready_to_export

        names = from_torch.export(*ready_to_export(self.recipe, self.inputs, context), context.out / MLIR_FILE)
        shapes = " ".join(tensors.signatures(self.inputs.path))
        how = f"abreast export (torch.export and FxImporter) of {self.recipe.title}, inputs {shapes}"
        used = [name for name in ("transformers", "diffusers") if name in sys.modules]
        provenance.record(context, context.out / MLIR_FILE, how, ["torch", "iree-base-compiler", *used])
        return names


@dataclass(frozen=True)
class ImportOnnx(Task[None]):
    file: Artifact

    def run(self, context: Context) -> None:
        from iree.compiler.tools.import_onnx import __main__ as importer

        from abreast.engines.iree.worker import provenance

        model, archive, mlir = self.file.path, weights.archive(context.out), context.out / MLIR_FILE
        flags = ["--opset-version", str(_OLDEST_OPSET_THAT_IREE_LOWERS), "--externalize-params"]
        flags += ["--num-elements-threshold", str(weights.FEWEST_ELEMENTS), "--params-scope", weights.SCOPE]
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
class LoadModules(Loader):
    modules: Artifact
    weights: dict[str, Artifact]
    inputs: Artifact
    function: str | None
    device: str
    threads: int
    flags: tuple[str, ...]

    def load(self, context: Context) -> Session:
        from abreast.engines.iree.worker import runtime

        return runtime.load(self, context)
