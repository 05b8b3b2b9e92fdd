"""Calling an ONNX model in ONNX Runtime, as the reference and as an engine."""

import ctypes
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnxruntime as ort

from abreast.sources.onnx.worker import constants
from abreast.sources.onnx.worker.element_types import DTYPES, NUMBERS
from abreast.worker import Session, Tensor, narrow
from abreast.worker.declared import Declared, by_position, grouped, input_name
from abreast.worker.tensors import TEXT, byte_size, dtype_named

CPU = "CPUExecutionProvider"

_OTHER_NAMES = {"float": "f32", "double": "f64", "string": TEXT}
_LACKED_BY_NUMPY = re.compile(r"bfloat16|float8|int[24]\)")


def open_model(model: str | bytes, options: Any, provider: Any) -> Any:
    ort.set_seed(0)  # So that random operators draw the same numbers in every process.
    return ort.InferenceSession(model, options, providers=[provider], enable_fallback=False)


def place_of(session: Any, device: str) -> tuple[str, int]:
    """Where values can stay between calls: a kind of device, and its number."""
    if device != "cuda":
        return "cpu", 0
    return "cuda", int(session.get_provider_options()[session.get_providers()[0]].get("device_id", 0))


class BoundSession(Session):
    def __init__(self, session: Any, inputs: Sequence[Tensor], device: str) -> None:
        self._session, self._device = session, device
        # A bound sequence would keep the items of the call before.
        self._containers = [output.name for output in session.get_outputs() if not output.type.startswith("tensor")]
        self.feed(inputs)

    def feed(self, inputs: Sequence[Tensor]) -> None:
        self._binding = self._session.io_binding()
        # Binding copies each input to the device that needs it, once.
        self._inputs = _values(self._session, inputs)
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for output in self._session.get_outputs():
            device = self._device if _can_be_copied_back(output.type) else "cpu"
            self._binding.bind_output(output.name, *place_of(self._session, device))
        self._binding.synchronize_inputs()

    def call(self) -> None:
        for name in self._containers:
            self._binding.bind_output(name, "cpu")
        self._session.run_with_iobinding(self._binding)
        if self._device != "cpu":
            self._binding.synchronize_outputs()

    def outputs(self) -> list[Tensor]:
        found: list[Tensor] = []
        given = self._binding.get_outputs_as_ortvaluevector()  # `get_outputs` crashes on an optional with no value.
        for position, output in enumerate(self._session.get_outputs()):
            if not given[position].has_value():
                continue
            value = ort.OrtValue(given[position])
            if value.is_tensor() and DTYPES.get(value.element_type()) in narrow.DTYPES:
                found.append(_from_memory(value, output.name))
            else:
                found += _tensors(self._to_python(output.name, value), output.name, output.type)
        return found

    def _to_python(self, name: str, value: Any) -> Any:
        """Only a binding converts a sequence or a map. It fails on text, and on a type that numpy lacks."""
        if value.is_tensor() and value.device_name() == "cpu":
            return value.numpy()
        alone = self._session.io_binding()
        alone.bind_ortvalue_output(name, value)
        return alone.copy_outputs_to_cpu()[0]


def _can_be_copied_back(written: str) -> bool:
    """Whether an output of this type may stay on a GPU until it is read."""
    return written.startswith("tensor") and written != "tensor(string)" and not _LACKED_BY_NUMPY.search(written)


def _values(session: Any, inputs: Sequence[Tensor]) -> dict[str, Any]:
    """By name, unless the names are another model's: base gets head's inputs, and an exporter chooses its own."""
    declared = [
        Declared(one.name, one.type, is_sequence="seq(" in one.type, is_optional=one.type.startswith("optional"))
        for one in session.get_inputs()
    ]
    groups = grouped(inputs)
    given = {input_name(group[0]): group for group in groups}
    if not given.keys() <= {wanted.name for wanted in declared}:
        given = by_position(groups, declared)
    values = {}
    for wanted in declared:
        group = given.get(wanted.name)
        if group and wanted.is_sequence:
            values[wanted.name] = _output_of(constants.of_sequence(group))
        elif group:
            values[wanted.name] = _value(group[0])
        elif wanted.is_sequence and not wanted.is_optional:
            values[wanted.name] = _output_of(constants.of_empty_sequence(NUMBERS[_innermost(wanted.written)]))
    return values


def _value(tensor: Tensor) -> Any:
    if tensor.dtype == TEXT:
        return _output_of(constants.of_tensor(tensor))
    if tensor.dtype not in narrow.DTYPES:
        return ort.OrtValue.ortvalue_from_numpy(tensor.array().copy())
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(tensor.shape), NUMBERS[tensor.dtype])
    if tensor.data:
        ctypes.memmove(value.data_ptr(), tensor.data, len(tensor.data))
    return value


def _output_of(model: bytes) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=[CPU])
    return session.run_with_ort_values([constants.OUTPUT], {})[0]


def _innermost(written: str) -> str:
    """The dtype in a type such as "seq(map(string,tensor(float)))"."""
    name = re.findall(r"\w+", written)[-1]
    return _OTHER_NAMES.get(name) or dtype_named(name)


def _from_memory(value: Any, name: str) -> Tensor:
    dtype, shape = DTYPES[value.element_type()], tuple(value.shape())
    size = byte_size(dtype, math.prod(shape))
    return Tensor(dtype, shape, ctypes.string_at(value.data_ptr(), size) if size else b"", name)


def _tensors(value: Any, name: str, written: str) -> Iterator[Tensor]:
    """The items of a sequence are named by their positions, and the values of a map by their keys."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _tensors(item, f"{name}.{at}", written)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield Tensor.of(item, _innermost(written), f"{name}.{key}")
    else:
        yield Tensor.of(value, name=name)
