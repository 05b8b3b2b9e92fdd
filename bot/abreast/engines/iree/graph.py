"""One MLIR module as a graph that can be cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abreast.api import Artifact, Builder, MlirProgram, Program, Step, TorchProgram
from abreast.api.graph import Graph
from abreast.engines.iree.importing import IMPORTERS
from abreast.engines.iree.options import IreeProgram
from abreast.engines.iree.worker.tasks import MLIR_FILE, Cut, EagerValues, ListNodes
from abreast.sources.torch.source import EXPORTING
from abreast.worker import tensors
from abreast.worker.nodes import Node


@dataclass(frozen=True)
class MlirGraph(Graph):
    program: IreeProgram  # With named locations, if it was imported.
    function: str | None
    inputs: Artifact
    builder: Builder

    def nodes(self) -> list[Node]:
        task = ListNodes(self.program.modules[0].file, self.function)
        return self.builder.perform(Step(task, IMPORTERS, cacheable=True)).value

    def cut(self, outputs: Sequence[str], inputs: Sequence[str] | None = None) -> Program:
        [module] = self.program.modules
        task = Cut(module.file, self.function, tuple(outputs), None if inputs is None else tuple(inputs))
        file = self.builder.perform(Step(task, IMPORTERS, cacheable=True)).files[MLIR_FILE]
        return MlirProgram((replace(module, file=file),), self.program.weights, output_names=tuple(outputs))

    def reference(self, outputs: Sequence[str]) -> Artifact | None:
        origin = self.program.origin
        if not isinstance(origin, TorchProgram):
            return None
        task = EagerValues(origin.recipe, self.inputs, tuple(outputs))
        step = Step(task, origin.needs | IMPORTERS | EXPORTING, cacheable=True)
        return self.builder.perform(step).files[tensors.FILE]
