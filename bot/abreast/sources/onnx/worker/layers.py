"""The model's own name for the layer that each node of an ONNX graph came from."""

import ast
from typing import Any

LAYER = "abreast.layer"
"""The key of a node's metadata, in abreast's own exports."""

SCOPES = "pkg.torch.onnx.name_scopes"


def innermost_scope(scopes: str) -> str:
    """PyTorch's exporter lists the modules around a node, and then the node."""
    names = ast.literal_eval(scopes)
    return str(names[-2]) if len(names) > 1 else ""


def layers_of(graph: Any) -> list[str]:
    """For each node. Where the model names no layers, a node is its own."""
    stated = [_stated(node) for node in graph.node]
    if all(layer is None for layer in stated):
        return [node.name or next(filter(None, node.output), "") for node in graph.node]
    found: list[str] = []
    made_in: dict[str, str] = {}
    for node, layer in zip(graph.node, stated, strict=True):
        # One that an optimiser made goes with its input.
        found.append(next((made_in[name] for name in node.input if name in made_in), "") if layer is None else layer)
        made_in |= dict.fromkeys(node.output, found[-1])
    return found


def _stated(node: Any) -> str | None:
    metadata = {entry.key: entry.value for entry in node.metadata_props}
    if LAYER in metadata:
        return str(metadata[LAYER])
    if SCOPES in metadata:
        return innermost_scope(metadata[SCOPES])
    if "/" not in node.name:
        return None
    # As in /encoder/layers/layers.0/MatMul, where an item of a list repeats the list's name.
    names = [name for name in node.name.split("/")[:-1] if name]
    following = [*names[1:], ""]
    return ".".join(name for name, after in zip(names, following, strict=False) if not after.startswith(f"{name}."))
