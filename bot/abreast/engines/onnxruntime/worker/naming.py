"""The layer that each node of the optimised graph stands for."""

from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from abreast.engines.onnxruntime.worker import runtime
from abreast.engines.onnxruntime.worker.profiling import stems
from abreast.engines.onnxruntime.worker.tasks import Layers, LoadModel
from abreast.sources.onnx.worker.layers import layers_of
from abreast.worker import Context

_PRODUCTS = ("Conv", "Gemm", "MatMul")
_MOST_FUSED = 4  # A convolution, a normalisation, a sum and an activation.


def layers(model: LoadModel, context: Context) -> Layers:
    """Only the CPU's optimised graph can always be written. On a GPU, nodes go by what is left of their names."""
    graph = _graph(model.file.path)
    own = layers_of(graph)
    origins: dict[str, int] = {}  # By the name of a node or a value: the position of a node of the model.
    for position, node in enumerate(graph.node):
        origins |= dict.fromkeys([*node.output, node.name or f"{node.op_type}_{position}"], position)
    if model.device == "cpu":
        file = context.stage / "optimised.onnx"
        runtime.write_optimised(model, file, context)
        origins = _with_optimised(origins, graph, _graph(file))
    return Layers({name: own[position] for name, position in origins.items() if name}, dict(Counter(own)))


def _with_optimised(origins: dict[str, int], graph: Any, optimised: Any) -> dict[str, int]:
    found, taken = dict(origins), set[int]()
    for node in optimised.node:
        names = [*stems(node.name), *node.output, *node.input]
        position = next((found[name] for name in names if name in found), None)
        if position is None:
            continue
        if _is_a_product(node):
            position = _product_before(position, graph, origins, taken)
            taken.add(position)
        found[node.name] = position
        for name in node.output:
            found.setdefault(name, position)
    return found


def _product_before(last: int, graph: Any, origins: dict[str, int], taken: set[int]) -> int:
    """A fused node may be named after its last part, though its time is nearly all its first one's."""
    nearest = [last]
    for _ in range(_MOST_FUSED):
        for position in nearest:
            if _is_a_product(graph.node[position]) and position not in taken:
                return position
        nearest = [origins[name] for position in nearest for name in graph.node[position].input if name in origins]
    return last


def _is_a_product(node: Any) -> bool:
    return any(kind in node.op_type for kind in _PRODUCTS)


def _graph(file: Path) -> Any:
    return onnx.load(file, format="protobuf", load_external_data=False).graph
