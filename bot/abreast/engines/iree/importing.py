"""Any program → MLIR and parameter archives, through the side's own importers."""

from dataclasses import replace
from typing import Any

from abreast.api import (
    Artifact,
    Builder,
    MlirModule,
    MlirProgram,
    Needs,
    OnnxProgram,
    Product,
    Program,
    Requirement,
    Step,
    TorchProgram,
)
from abreast.api.steps import NUMPY
from abreast.engines.iree.options import IreeBenchmark, IreeProgram
from abreast.engines.iree.worker import weights
from abreast.engines.iree.worker.tasks import MLIR_FILE, ImportOnnx, ImportTorch, NameOnnx, NameTorch, SeedWeights
from abreast.sources.onnx.source import ONNX
from abreast.sources.torch.source import EXPORTING

_ARCHIVES = Needs((NUMPY, Requirement("iree.runtime", "iree-base-runtime", "iree")))
IMPORTERS = _ARCHIVES | Needs((Requirement("iree.compiler", "iree-base-compiler", "iree"),))


def to_mlir(benchmark: IreeBenchmark, program: Program, inputs: Artifact | None, builder: Builder) -> IreeProgram:
    tuning_spec = None
    if benchmark.settings.tuning_spec:
        tuning_spec = builder.locate(benchmark.settings.tuning_spec, "tuning-spec")

    if isinstance(program, MlirProgram):
        seeded = {}
        if inputs is not None:  # It is to run.
            files = tuple(module.file for module in program.modules)
            seeding = SeedWeights(files, tuple(program.weights), benchmark.options.seed)
            seeded = _archives(builder.perform(Step(seeding, _ARCHIVES, cacheable=True)))
        return _like(program, IreeProgram(program.modules, {**seeded, **program.weights}, tuning_spec))

    product: Product[Any]
    inline = benchmark.settings.inline_weights
    if isinstance(program, TorchProgram):
        assert inputs is not None
        task = ImportTorch(program.recipe, inputs, inline)
        product = builder.perform(Step(task, IMPORTERS | EXPORTING, cacheable=True))
        program = replace(program, output_names=tuple(product.value))
    else:
        assert isinstance(program, OnnxProgram)
        product = builder.perform(Step(ImportOnnx(program.file, inline), IMPORTERS | ONNX, cacheable=True))
    # The MLIR has a digest of its own, so that new weights cost no new compile.
    modules = (MlirModule("module", product.files[MLIR_FILE]),)
    return _like(program, IreeProgram(modules, _archives(product), tuning_spec, origin=program, inline_weights=inline))


def with_names(program: IreeProgram, inputs: Artifact, builder: Builder) -> IreeProgram:
    """The same program, with its layers' names as locations. Those would change the size of the measured module."""
    origin, inline, product = program.origin, program.inline_weights, None
    if isinstance(origin, TorchProgram):
        needs = origin.needs | IMPORTERS | EXPORTING
        product = builder.perform(Step(NameTorch(origin.recipe, inputs, inline), needs, cacheable=True))
    elif isinstance(origin, OnnxProgram):
        product = builder.perform(Step(NameOnnx(origin.file, inline), IMPORTERS | ONNX, cacheable=True))
    if product is None:
        return program
    return replace(program, modules=(MlirModule("module", product.files[MLIR_FILE]),))


def _like(program: Program, imported: IreeProgram) -> IreeProgram:
    return replace(imported, output_names=program.output_names, has_state=program.has_state)


def _archives(product: Product[Any]) -> dict[str, tuple[Artifact, ...]]:
    return {scope: (product.files[file.name],) for scope, file in weights.archives(product.folder.path).items()}
