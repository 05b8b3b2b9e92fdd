"""MLIR's `i8` and the like have no sign. The unsigned tensors of PyTorch and ONNX leave IREE as these."""

from collections.abc import Sequence
from dataclasses import replace

from abreast.worker import Tensor


def with_signs_of(right: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """Each output is read as unsigned if the right one of its name, or else of its position, is."""
    by_name = {tensor.name: tensor for tensor in right if tensor.name}
    found = list(outputs)
    for position, output in enumerate(outputs):
        counterpart = by_name.get(output.name)
        if counterpart is None and position < len(right):
            counterpart = right[position]
        if counterpart and counterpart.dtype == f"u{output.dtype}":
            found[position] = replace(output, dtype=counterpart.dtype)
    return found
