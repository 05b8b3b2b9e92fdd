"""Listing an ONNX graph's nodes, and cutting it at some of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx.external_data_helper import load_external_data_for_model

from abreast.sources.onnx.worker.layers import layers_of
from abreast.worker.nodes import Node


class OnnxModel:
    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        self._model = onnx.load(file, format="protobuf", load_external_data=False)
        self.nodes: list[Node] = []
        graph = self._model.graph
        stored = {weight.name for weight in graph.initializer}
        keys: dict[str, str] = {}  # By value.
        for position, value in enumerate(value for value in graph.input if value.name not in stored):
            keys[value.name] = f"input {position}"
            self.nodes.append(Node(keys[value.name], "", value.name, is_input=True))
        results, seen = {value.name for value in graph.output}, Counter[tuple[str, str]]()
        for node, layer in zip(graph.node, layers_of(graph), strict=True):
            if inputs := tuple(dict.fromkeys(keys[name] for name in _read_by(node) if name in keys)):
                for value in filter(None, node.output):
                    keys[value] = f"{layer}/{node.op_type}/{seen[layer, node.op_type]}"
                    seen[layer, node.op_type] += 1
                    self.nodes.append(Node(keys[value], layer, node.op_type, inputs, is_output=value in results))
        self._values = {key: value for value, key in keys.items()}

    def save_cut(self, outputs: Sequence[str], inputs: Sequence[str] | None, file: Path) -> None:
        """It changes the model, so it is called once."""
        graph = self._model.graph
        inferred = onnx.shape_inference.infer_shapes(self._model).graph
        typed = {value.name: value for value in (*inferred.value_info, *inferred.input, *inferred.output)}
        given = [self._values[key] for key in inputs or ()]
        needed, kept = {self._values[key] for key in outputs}, []
        for node in reversed(graph.node):
            if needed.intersection(node.output).difference(given):
                kept.append(node)
                needed.update(_read_by(node))
        if inputs is None:
            given = [self._values[node.key] for node in self.nodes if node.is_input]

        def declared(names: Sequence[str]) -> list[Any]:
            return [typed.get(name) or onnx.ValueInfoProto(name=name) for name in names]

        weights = [weight for weight in graph.initializer if weight.name in needed]
        results = declared([self._values[key] for key in outputs])
        graph.CopyFrom(onnx.helper.make_graph(kept[::-1], graph.name, declared(given), results, weights))
        self._model.ir_version = max(self._model.ir_version, 4)  # Before that, each weight had to be an input too.
        load_external_data_for_model(self._model, str(self._folder))
        onnx.save(self._model, file, save_as_external_data=True, location=f"{file.name}.data")


def _read_by(node: Any) -> Iterator[str]:
    """A branch or a loop reads values from around it too."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            for inner in graph.node:
                yield from _read_by(inner)
