"""Two networks of equal blocks, so that one more block in a hundred is 1% more real work."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

BLOCKS = 100
NETWORKS = ("mlp", "conv")

# Sized for each engine to take 1 to 10 ms on a recent x86 core.
_SHAPES = {
    ("mlp", "onnxruntime"): [96, 96],
    ("mlp", "iree"): [128, 96],
    ("conv", "onnxruntime"): [1, 16, 28, 28],
    ("conv", "iree"): [1, 8, 32, 32],
}


def shape(network: str, engine: str) -> list[int]:
    return _SHAPES[network, "iree" if engine == "iree" else "onnxruntime"]


def write_onnx(path: Path, network: str, engine: str, blocks: int) -> None:
    size, random = shape(network, engine), np.random.RandomState(0)
    kernel = [size[1], size[1]] + [3, 3] * (network == "conv")
    nodes, weights = [], []
    for at in range(blocks):
        values = random.standard_normal(kernel) * (2 / np.prod(kernel[1:])) ** 0.5
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{at}"))
        if network == "conv":
            nodes.append(helper.make_node("Conv", [f"x{at}", f"w{at}"], [f"y{at}"], pads=[1] * 4))
        else:
            nodes.append(helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"y{at}"]))
        nodes.append(helper.make_node("Relu", [f"y{at}"], [f"x{at + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, size)] for at in (0, blocks)]
    graph = helper.make_graph(nodes, network, *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def write_torch(path: Path, network: str, blocks: int) -> None:
    width = shape(network, "torch")[1]
    layer = f"nn.Conv2d({width}, {width}, 3, padding=1)" if network == "conv" else f"nn.Linear({width}, {width})"
    body = f"nn.Sequential(*(part for _ in range({blocks}) for part in ({layer}, nn.ReLU())))"
    path.write_text(f"from torch import nn\n\ndef build():\n    return {body}\n")
