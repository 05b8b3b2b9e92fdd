"""Models that only return a constant.

ONNX Runtime's Python cannot make a value of text or a sequence to bind. It can bind another model's output. The side
may lack the package `onnx`, so these are written as protobuf here, with the field numbers of onnx.proto.
"""

from collections.abc import Sequence

from abreast.sources.onnx.worker.element_types import NUMBERS
from abreast.worker.tensors import TEXT, Tensor

OUTPUT = "value"

_IR_VERSION = 8
_OPSET = 17
_INT_ATTRIBUTE = 2


def of_tensor(tensor: Tensor) -> bytes:
    return _model("Identity", [tensor])


def of_sequence(items: Sequence[Tensor]) -> bytes:
    return _model("SequenceConstruct", items)


def of_empty_sequence(element_type: int) -> bytes:
    attribute = _field(1, "dtype") + _field(3, element_type) + _field(20, _INT_ATTRIBUTE)
    return _model("SequenceEmpty", [], _field(5, attribute))


def _model(operator: str, operands: Sequence[Tensor], attributes: bytes = b"") -> bytes:
    inputs = b"".join(_field(1, str(at)) for at in range(len(operands)))
    node = inputs + _field(2, OUTPUT) + _field(4, operator) + attributes
    initializers = b"".join(_field(5, _tensor(tensor, str(at))) for at, tensor in enumerate(operands))
    graph = _field(1, node) + _field(2, "constant") + initializers + _field(12, _field(1, OUTPUT))
    return _field(1, _IR_VERSION) + _field(7, graph) + _field(8, _field(2, _OPSET))


def _tensor(tensor: Tensor, name: str) -> bytes:
    fields = [_field(1, size) for size in tensor.shape]
    fields += [_field(2, NUMBERS[tensor.dtype]), _field(8, name)]
    if tensor.dtype == TEXT:
        fields += [_field(6, text) for text in tensor.array().flat]
    else:
        fields.append(_field(9, tensor.data))
    return b"".join(fields)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    if rest:
        return bytes([low | 0x80]) + _varint(rest)
    return bytes([low])
