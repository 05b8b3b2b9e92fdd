"""An ONNX model as a graph that can be cut, for any engine that takes ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass

from abreast.api import Artifact, Builder, OnnxProgram, Program, Step
from abreast.api.graph import Graph
from abreast.sources.onnx.source import ONNX, REFERENCE
from abreast.sources.onnx.worker.tasks import CUT_FILE, Cut, ListNodes, Unoptimised
from abreast.worker import tensors
from abreast.worker.nodes import Node


@dataclass(frozen=True)
class OnnxGraph(Graph):
    file: Artifact
    inputs: Artifact
    builder: Builder

    def nodes(self) -> list[Node]:
        return self.builder.perform(Step(ListNodes(self.file), ONNX, cacheable=True)).value

    def cut(self, outputs: Sequence[str], inputs: Sequence[str] | None = None) -> Program:
        task = Cut(self.file, tuple(outputs), None if inputs is None else tuple(inputs))
        product = self.builder.perform(Step(task, ONNX, cacheable=True))
        return OnnxProgram(Artifact(product.files[CUT_FILE].path, product.folder.digest), output_names=tuple(outputs))

    def reference(self, outputs: Sequence[str]) -> Artifact:
        task = Unoptimised(self.file, tuple(outputs), self.inputs)
        return self.builder.perform(Step(task, REFERENCE, cacheable=True)).files[tensors.FILE]
