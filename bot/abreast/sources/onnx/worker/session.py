"""Calling an ONNX model in ONNX Runtime, as the reference and as an engine."""

import ctypes
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnxruntime as ort

from abreast.worker import Session, TaskError, Tensor

CPU = "CPUExecutionProvider"

_BFLOAT16 = 16  # In ONNX's list of element types.


class BoundSession(Session):
    def __init__(self, session: Any, inputs: list[Tensor], device: str) -> None:
        names = [value.name for value in session.get_inputs()]
        if len(names) != len(inputs):
            raise TaskError(f"The model takes {len(names)} inputs ({', '.join(names)}), but got {len(inputs)}.")
        self._session, self._binding, self._waits = session, session.io_binding(), device != "cpu"
        # Binding copies each input to the device that needs it, once.
        self._inputs = [_value(tensor) for tensor in inputs]
        for name, value in zip(names, self._inputs, strict=True):
            self._binding.bind_ortvalue_input(name, value)
        self._has_bf16 = any(output.type == "tensor(bfloat16)" for output in session.get_outputs())
        for output in session.get_outputs():
            stays = device == "cuda" and output.type.startswith("tensor") and not self._has_bf16
            self._binding.bind_output(output.name, "cuda" if stays else "cpu")
        self._binding.synchronize_inputs()

    def call(self) -> None:
        self._session.run_with_iobinding(self._binding)
        if self._waits:
            self._binding.synchronize_outputs()

    def outputs(self) -> list[Tensor]:
        values = self._binding.get_outputs() if self._has_bf16 else self._binding.copy_outputs_to_cpu()
        named = zip(self._session.get_outputs(), values, strict=True)
        return [tensor for output, value in named for tensor in _tensors(value, output.name)]


def _value(tensor: Tensor) -> Any:
    if tensor.dtype != "bf16":
        return ort.OrtValue.ortvalue_from_numpy(tensor.array().copy())
    bits = np.frombuffer(tensor.data, np.uint16).reshape(tensor.shape).copy()
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)


def _tensors(value: Any, name: str) -> Iterator[Tensor]:
    """A sequence gives its items in order, and a map its values."""
    if isinstance(value, ort.OrtValue) and value.element_type() == _BFLOAT16:
        shape = tuple(value.shape())
        yield Tensor("bf16", shape, ctypes.string_at(value.data_ptr(), 2 * math.prod(shape)), name)
    elif isinstance(value, list):
        yield from (tensor for at, item in enumerate(value) for tensor in _tensors(item, f"{name}.{at}"))
    elif isinstance(value, Mapping):
        yield Tensor.of(list(value.values()), name=name)
    elif value is not None:
        yield Tensor.of(value.numpy() if isinstance(value, ort.OrtValue) else value, name=name)
