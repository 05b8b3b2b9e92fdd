"""Between IREE's values on a device and our tensors. Every device takes the same path."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from abreast.engines.iree.worker.binding import rt
from abreast.worker import TaskError
from abreast.worker.tensors import DTYPES, Tensor

_ELEMENT_TYPES = {
    **{f"f{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"INT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
    "bf16": "BFLOAT_16",
    "c64": "COMPLEX_64",
    "c128": "COMPLEX_128",
    "i1": "BOOL_8",
}
_DTYPES = {theirs: ours for ours, theirs in _ELEMENT_TYPES.items()}


def upload(device: Any, inputs: Sequence[Tensor], plain: Sequence[int]) -> Any:
    arguments = rt.VmVariantList(len(inputs))
    for at, tensor in enumerate(inputs):
        if at in plain:
            push = arguments.push_int if tensor.dtype[0] in "iu" else arguments.push_float
            push(tensor.array().item())
            continue
        buffer = device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, device, np.frombuffer(tensor.data, np.uint8)
        )
        kind = getattr(rt.HalElementType, _ELEMENT_TYPES[tensor.dtype])
        arguments.push_ref(rt.HalBufferView(buffer, list(tensor.shape), kind))
    return arguments


def read_back(device: Any, values: Any, types: Sequence[str] = ()) -> Iterator[Tensor]:
    """A list gives its items in order, and a number gives a tensor with no dimension."""
    for at in range(len(values)):
        value = values.get_variant(at)
        if isinstance(value, int | float):
            yield Tensor.of(value, types[at] if at < len(types) and types[at] in DTYPES else None)
        elif isinstance(value, rt.VmRef) and value.isinstance(rt.HalBufferView):
            yield _read(device, value.deref(rt.HalBufferView))
        elif isinstance(value, rt.VmRef) and value.isinstance(rt.VmVariantList):
            yield from read_back(device, value.deref(rt.VmVariantList))
        else:
            raise TaskError(f"Result {at} is {value!r}. Return tensors, numbers, or lists of them.")


def _read(device: Any, view: Any) -> Tensor:
    name = rt.HalElementType(view.element_type).name.replace("SINT", "INT")
    if name not in _DTYPES:
        raise TaskError(f"abreast cannot read a tensor of {name}. Cast it to one of {', '.join(DTYPES)}.")
    if not view.byte_length:
        return Tensor(_DTYPES[name], tuple(view.shape), b"")
    # The host cannot map a GPU's own memory.
    staging = device.allocator.allocate_buffer(
        rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
        rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
        view.get_buffer().byte_length(),
    )
    semaphore = device.create_semaphore(0)
    device.queue_copy(view.get_buffer(), staging, [(semaphore, 0)], [(semaphore, 1)])
    semaphore.wait(1)
    data = staging.map().asarray([view.byte_length], np.dtype(np.uint8)).tobytes()
    return Tensor(_DTYPES[name], tuple(view.shape), data)
