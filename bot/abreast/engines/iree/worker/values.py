"""Between IREE's values on a device and our tensors. Every device takes the same path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abreast.engines.iree.worker.binding import rt
from abreast.engines.iree.worker.signature import Value
from abreast.worker import TaskError
from abreast.worker.tensors import DTYPES, SPELLINGS, Tensor, is_integer

_BIT_COUNT = 0xFF  # The part of an element type's number that holds it.
_NAMES = {
    **{f"f{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    "f8E4M3FN": "FLOAT_8_E4M3_FN",
    "f8E4M3FNUZ": "FLOAT_8_E4M3_FNUZ",
    "f8E5M2": "FLOAT_8_E5M2",
    "f8E5M2FNUZ": "FLOAT_8_E5M2_FNUZ",
    "f8E8M0FNU": "FLOAT_8_E8M0_FNU",
    "bf16": "BFLOAT_16",
    "c64": "COMPLEX_64",
    "c128": "COMPLEX_128",
    "i1": "BOOL_8",
}


def _element_types() -> dict[str, int]:
    """Their numbers in this release, by their spellings. The binding has no name for some widths of integers."""
    known = rt.HalElementType.__members__
    numbers = {spelling: int(known[name].value) for spelling, name in _NAMES.items() if name in known}
    for prefix, name in {"i": "INT_8", "si": "SINT_8", "ui": "UINT_8", "*": "OPAQUE_8"}.items():
        for bits in (2, 4, 8, 16, 32, 64):
            numbers[f"{prefix}{bits}"] = int(known[name].value) & ~_BIT_COUNT | bits
    return numbers


_NUMBERS = _element_types()
_DTYPES = {number: SPELLINGS.get(spelling) for spelling, number in _NUMBERS.items()}


def upload(device: Any, inputs: Sequence[Tensor], plain: Sequence[int]) -> Any:
    arguments = rt.VmVariantList(len(inputs))
    for at, tensor in enumerate(inputs):
        if tensor.item is not None:
            raise TaskError('IREE takes no sequence as an input. Use engine = "onnxruntime" for this model.')
        if tensor.dtype not in _NUMBERS:
            raise TaskError(f"Input {at} is {tensor.signature}, which this IREE cannot take. Give it another type.")
        if at in plain:
            push = arguments.push_int if is_integer(tensor.dtype) else arguments.push_float
            push(tensor.array().item())
            continue
        buffer = device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, device, np.frombuffer(tensor.data, np.uint8)
        )
        arguments.push_ref(rt.HalBufferView(buffer, list(tensor.shape), _NUMBERS[tensor.dtype]))
    return arguments


def read_back(device: Any, values: Any, declared: Sequence[Value] = ()) -> Iterator[Tensor]:
    """A list gives its items in order, and a number gives a tensor with no dimension."""
    for at in range(len(values)):
        value, name, dtype = values.get_variant(at), "", None
        if at < len(declared):
            name, dtype = declared[at].name, SPELLINGS.get(declared[at].kind)
        if isinstance(value, int | float):
            yield Tensor.of(value, dtype, name)
        elif isinstance(value, rt.VmRef) and value.isinstance(rt.HalBufferView):
            yield replace(read(device, value), name=name)
        elif isinstance(value, rt.VmRef) and value.isinstance(rt.VmVariantList):
            for position, item in enumerate(read_back(device, value.deref(rt.VmVariantList))):
                yield replace(item, name=name and f"{name}.{position}")
        else:
            raise TaskError(f"Result {at} is {value!r}. Return tensors, numbers, or lists of them.")


def read(device: Any, reference: Any) -> Tensor:
    """The tensor in a reference to a buffer view."""
    view = reference.deref(rt.HalBufferView)
    number = getattr(view.element_type, "value", view.element_type)
    dtype = _DTYPES.get(number)
    if dtype is None:
        raise TaskError(f"abreast cannot read IREE's element type {number:#x}. Cast it to one of {', '.join(DTYPES)}.")
    if not view.byte_length:
        return Tensor(dtype, tuple(view.shape), b"")
    # The host cannot map a GPU's own memory.
    staging = device.allocator.allocate_buffer(
        int(rt.MemoryType.HOST_LOCAL) | int(rt.MemoryType.HOST_CACHED) | int(rt.MemoryType.DEVICE_VISIBLE),
        rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
        view.get_buffer().byte_length(),
    )
    semaphore = device.create_semaphore(0)
    device.queue_copy(view.get_buffer(), staging, [(semaphore, 0)], [(semaphore, 1)])
    semaphore.wait(1)
    data = staging.map().asarray([view.byte_length], np.dtype(np.uint8)).tobytes()
    return Tensor(dtype, tuple(view.shape), data)
