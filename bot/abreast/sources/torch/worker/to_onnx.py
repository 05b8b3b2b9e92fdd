"""PyTorch → ONNX."""

from pathlib import Path
from typing import Any

import torch

from abreast.sources.onnx.worker import layers
from abreast.sources.torch.worker.flat import Flat, layer_named


def export(module: Any, inputs: tuple[Any, ...], file: Path) -> list[str]:
    """Gives the names of the outputs."""
    names: list[str] = []
    with torch.no_grad():
        program = torch.onnx.export(Flat(module, names), inputs, dynamo=True, verbose=False)
    # Stack traces hold the checkout's path, which would make the same model differ between the sides.
    for node in program.model.graph.all_nodes():
        scopes = node.metadata_props.get(layers.SCOPES)
        node.metadata_props.clear()
        # The exporter folds a normalisation into the convolution before it, and names the result after the former.
        owner = _owner_of_its_weight(node) if node.op_type.startswith("Conv") or not scopes else ""
        if path := owner or (scopes and layers.innermost_scope(scopes)):
            node.metadata_props[layers.LAYER] = layer_named(path, module)
    program.save(file, external_data=True)
    return names


def _owner_of_its_weight(node: Any) -> str:
    weights = [value.name for value in node.inputs if value is not None and value.is_initializer()]
    return str(next((name.rpartition(".")[0] for name in weights if "." in name), ""))
