"""What an ONNX file tells of its model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from abreast.sources.onnx.worker.element_types import DTYPES
from abreast.worker.declared import Declared

_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Sampling",
}
_DROPOUTS = {"Dropout": 2, "BitmaskDropout": 2, "BiasDropout": 4, "BitmaskBiasDropout": 4}
"""The position of each one's input `training_mode`."""


@dataclass(frozen=True)
class Description:
    external_data: tuple[str, ...] = ()
    """The files beside the model that hold its tensors."""
    inputs: tuple[Declared, ...] | None = None
    output_names: tuple[str, ...] | None = None
    is_random: bool = False


def describe(file: Path) -> Description:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:  # It may be in a runtime's own format. If it is broken, the engine says so.
        return Description()
    graph = model.graph
    stored = {weight.name for weight in graph.initializer}
    stored.update(weight.values.name for weight in graph.sparse_initializer)
    inputs = tuple(_declared(value.name, value.type) for value in graph.input if value.name not in stored)
    names = None
    if all(value.type.HasField("tensor_type") for value in graph.output):
        names = tuple(value.name for value in graph.output)
    parts = list(_parts(model))
    tensors = [part for part in parts if isinstance(part, onnx.TensorProto)]
    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    return Description(_external_data(tensors), inputs, names, _is_random(nodes, tensors))


def _parts(message: Any) -> Iterator[Any]:
    """The messages at any depth: in initializers, attributes, subgraphs and functions."""
    yield message
    if message.DESCRIPTOR.name in ("TensorProto", "ValueInfoProto"):  # To list a tensor's fields would copy its data.
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(inner)


def _external_data(tensors: list[Any]) -> tuple[str, ...]:
    found: set[str] = set()
    for tensor in tensors:
        if tensor.data_location == tensor.EXTERNAL:
            found.update(entry.value for entry in tensor.external_data if entry.key == "location")
    return tuple(sorted(found))


def _is_random(nodes: list[Any], tensors: list[Any]) -> bool:
    constants = {tensor.name: tensor for tensor in tensors}
    for node in nodes:
        if node.op_type == "Constant" and node.attribute and node.output:
            constants[node.output[0]] = node.attribute[0].t
    for node in nodes:
        if node.op_type in _RANDOM:
            return True
        if node.op_type in _DROPOUTS:
            training_mode = "".join(node.input[_DROPOUTS[node.op_type] :])
            if training_mode and not _is_false(constants.get(training_mode)):
                return True
    return False


def _is_false(tensor: Any) -> bool:
    if tensor is None or tensor.data_location == tensor.EXTERNAL:
        return False
    return not any(tensor.raw_data) and not any(tensor.int32_data)


def _declared(name: str, kind: Any) -> Declared:
    if kind.HasField("optional_type"):
        return replace(_declared(name, kind.optional_type.elem_type), is_optional=True)
    if kind.HasField("sequence_type"):
        item = _declared(name, kind.sequence_type.elem_type)
        dtype = "" if item.is_sequence else item.dtype
        return Declared(name, f"a sequence, each item {item.written}", dtype, item.shape, is_sequence=True)
    if not kind.HasField("tensor_type"):
        return Declared(name, f"of the kind {kind.WhichOneof('value')}")
    tensor = kind.tensor_type
    if tensor.elem_type not in DTYPES:
        return Declared(name, f"a tensor of ONNX's element type {tensor.elem_type}")
    dtype = DTYPES[tensor.elem_type]
    if not tensor.HasField("shape"):
        return Declared(name, f"a tensor of {dtype} with any number of dimensions")
    return Declared(name, f"a tensor of {dtype}", dtype, tuple(map(_size, tensor.shape.dim)))


def _size(dimension: Any) -> int | str:
    """Some exporters write a dynamic dimension as -1, or give them all the name "?"."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return str(dimension.dim_param).strip("?")
