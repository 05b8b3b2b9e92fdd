"""PyTorch → ONNX."""

from pathlib import Path
from typing import Any

import torch

from abreast.sources.onnx.worker import layers
from abreast.sources.torch.worker.flat import layer_named
from abreast.sources.torch.worker.graphs import Graph, graphs_of, output_names
from abreast.sources.torch.worker.tasks import DECODE_FILE, ONNX_FILE


def export(module: Any, inputs: tuple[Any, ...], folder: Path) -> list[str]:
    """Gives the names of the outputs."""
    graphs = graphs_of(module, inputs)
    for graph, name in zip(graphs.values(), (ONNX_FILE, DECODE_FILE), strict=False):
        _export(graph, folder / name)
    return output_names(graphs, inputs)


def _export(graph: Graph, file: Path) -> None:
    with torch.no_grad():
        program = torch.onnx.export(
            graph.flat(), graph.inputs, dynamic_shapes=graph.dynamic_shapes(), dynamo=True, verbose=False
        )
    # Stack traces hold the checkout's path, which would make the same model differ between the sides.
    for node in program.model.graph.all_nodes():
        scopes = node.metadata_props.get(layers.SCOPES)
        node.metadata_props.clear()
        # The exporter folds a normalisation into the convolution before it, and names the result after the former.
        owner = _owner_of_its_weight(node) if node.op_type.startswith("Conv") or not scopes else ""
        if path := owner or (scopes and layers.innermost_scope(scopes)):
            node.metadata_props[layers.LAYER] = layer_named(path, graph.module)
    program.save(file, external_data=True)


def _owner_of_its_weight(node: Any) -> str:
    weights = [value.name for value in node.inputs if value is not None and value.is_initializer()]
    return str(next((name.rpartition(".")[0] for name in weights if "." in name), ""))
