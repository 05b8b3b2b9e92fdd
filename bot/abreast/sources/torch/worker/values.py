"""Between PyTorch's tensors and ours."""

from collections.abc import Mapping
from typing import Any

import torch

from abreast.worker import Artifact, TaskError, tensors
from abreast.worker.tensors import DTYPES, Tensor, dtype_named


def to_torch(tensor: Tensor) -> Any:
    """A fresh tensor that shares memory with nothing."""
    dtype = getattr(torch, DTYPES[tensor.dtype])
    if not tensor.data:
        return torch.empty(tensor.shape, dtype=dtype)
    return torch.frombuffer(bytearray(tensor.data), dtype=dtype).reshape(tensor.shape).clone()


def load_inputs(inputs: Artifact) -> tuple[Any, ...]:
    return tuple(map(to_torch, tensors.load(inputs.path)))


def from_torch(value: Any, name: str = "") -> Tensor:
    flat = value.detach().cpu().resolve_conj().reshape(-1).clone(memory_format=torch.contiguous_format)
    dtype = dtype_named(str(value.dtype).removeprefix("torch."))
    return Tensor(dtype, tuple(value.shape), flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b"", name)


def leaves(value: Any, name: str = "") -> list[tuple[str, Any]]:
    """The tensors in what a model returned, in order, each with its key if it has one."""
    if isinstance(value, torch.Tensor):
        return [(name, value)]
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [leaf for key, item in value.items() for leaf in leaves(item, f"{name}.{key}".lstrip("."))]
    if isinstance(value, list | tuple):
        return [leaf for at, item in enumerate(value) for leaf in leaves(item, name and f"{name}.{at}")]
    raise TaskError(f"The model returned a {type(value).__name__}. Return tensors, or tuples and dicts of them.")


def outputs_of(value: Any) -> list[Tensor]:
    return [from_torch(leaf, name) for name, leaf in leaves(value)]


def aten_operator(name: str) -> Any:
    """The overload that "aten.add.Tensor" names. "aten.relu" is "aten.relu.default"."""
    packet, _, overload = name.removeprefix("aten.").partition(".")
    found = getattr(torch.ops.aten, packet, None)
    if not isinstance(found, torch._ops.OpOverloadPacket):
        raise TaskError(f"PyTorch {torch.__version__} has no operator aten.{packet}. Correct the name.")
    if (overload or "default") not in found.overloads():
        known = ", ".join(found.overloads())
        raise TaskError(f'aten.{packet} has no overload "{overload or "default"}". Choose from {known}.')
    return getattr(found, overload or "default")
