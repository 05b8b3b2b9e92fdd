"""Between PyTorch's tensors and ours."""

import random
from typing import Any

import numpy as np
import torch

from abreast.sources.torch.worker.trees import leaves
from abreast.worker import Artifact, TaskError, tensors
from abreast.worker.tensors import DTYPES, Tensor, dtype_named


def to_torch(tensor: Tensor) -> Any:
    """A fresh tensor that shares memory with nothing."""
    if tensor.dtype in (tensors.TEXT, "i2", "i4", "ui2", "ui4"):
        raise TaskError(f"inputs: PyTorch has no tensor of {tensor.dtype}. Return it among the example inputs.")
    dtype = getattr(torch, DTYPES[tensor.dtype])
    if not tensor.data:
        return torch.empty(tensor.shape, dtype=dtype)
    return torch.frombuffer(bytearray(tensor.data), dtype=dtype).reshape(tensor.shape).clone()


def load_inputs(inputs: Artifact) -> tuple[Any, ...]:
    return tuple(map(to_torch, tensors.load(inputs.path)))


def from_torch(value: Any, name: str = "") -> Tensor:
    if value.is_quantized:
        value = value.dequantize()
    if value.layout != torch.strided:
        value = value.to_dense()
    flat = value.detach().cpu().resolve_conj().reshape(-1).clone(memory_format=torch.contiguous_format)
    dtype = dtype_named(str(value.dtype).removeprefix("torch."))
    return Tensor(dtype, tuple(value.shape), flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b"", name)


def as_tensor(leaf: Any) -> Any:
    """A Python float becomes f32, since it has usually been computed in that."""
    return leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf)


def tensors_of(value: Any) -> list[tuple[str, Any]]:
    return [(name, leaf) for name, leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def outputs_of(value: Any) -> list[Tensor]:
    found = []
    for name, leaf in leaves(value):
        if isinstance(leaf, str | bytes | np.ndarray | np.generic):
            found.append(Tensor.of(leaf, name=name))
        else:
            found.append(from_torch(as_tensor(leaf), name))
    return found


def seed_everything(seed: int) -> None:
    for seed_one in (random.seed, np.random.seed, torch.manual_seed):
        seed_one(seed % (1 << 32))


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
