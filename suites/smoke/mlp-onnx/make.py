"""Writes model.onnx: a perceptron with seeded weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROWS, WIDTH, LAYERS = 256, 64, 4


def main() -> None:
    random, nodes, weights = np.random.RandomState(0), [], []
    for at in range(LAYERS):
        matrix = random.standard_normal((WIDTH, WIDTH)) / WIDTH**0.5
        weights.append(numpy_helper.from_array(matrix.astype(np.float32), f"w{at}"))
        nodes.append(helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"y{at}"]))
        nodes.append(helper.make_node("Tanh", [f"y{at}"], [f"x{at + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, [ROWS, WIDTH])] for at in (0, LAYERS)]
    graph = helper.make_graph(nodes, "mlp", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, Path(__file__).with_name("model.onnx"))


if __name__ == "__main__":
    main()
