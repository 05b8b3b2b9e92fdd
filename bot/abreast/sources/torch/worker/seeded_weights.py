"""Which of a module's tensors come from random numbers, so that two versions of its code can be given the same."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from abreast.sources.torch.worker import state
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.values import from_torch, to_torch
from abreast.worker import Tensor


class _DrawTwice(TorchDispatchMode):  # type: ignore[misc]
    """Gives other numbers than usual, even to code that sets a seed of its own."""

    def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in operator.tags:
            operator(*args, **(kwargs or {}))
        return operator(*args, **(kwargs or {}))


def seeded(build: Callable[[], Any], build_with_another_seed: Callable[[], Any]) -> tuple[list[Tensor], list[str]]:
    """Those that differ between two draws, and the names of those among them that a checkpoint would hold."""
    with _DrawTwice():
        other = {name: digest(from_torch(value)) for name, value in _tensors(build_with_another_seed()).items()}
    module = build()
    own = (from_torch(value, name) for name, value in _tensors(module).items())
    drawn = [tensor for tensor in own if digest(tensor) != other.get(tensor.name)]
    in_checkpoint = unwrapped(module).state_dict().keys()
    return drawn, [tensor.name for tensor in drawn if tensor.name in in_checkpoint]


def digest(tensor: Tensor) -> str:
    return f"{tensor.signature} {hashlib.sha256(tensor.data).hexdigest()}"


def assign(module: Any, weights: Mapping[str, Tensor]) -> None:
    own = _tensors(module)
    for name, tensor in weights.items():
        own[name].data.copy_(to_torch(tensor))


def _tensors(module: Any) -> dict[str, Any]:
    module = unwrapped(module)
    found = dict(module.named_parameters(remove_duplicate=False))
    found |= {slot.name: slot.value for slot in state.slots_of(module)}
    return {name: value for name, value in found.items() if state.is_dense(value)}
