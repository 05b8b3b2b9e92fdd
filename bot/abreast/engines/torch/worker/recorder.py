"""Watching the operators that a model runs, and recording the calls that kernels would get."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from abreast.engines.torch.worker.hooks import Function, Hooks
from abreast.engines.torch.worker.tasks import Kernel
from abreast.sources.torch.worker.inputs import Call
from abreast.worker.tensors import dtype_named


@dataclass
class Recorded:
    kernel: Kernel
    phase: str
    signature: str
    arguments: Call  # Real values: an index must be in range, and a variance positive.
    elements: int = 0  # Over all the calls with this signature.


class Recorder(Hooks):
    def __init__(self, kernels: Sequence[Kernel], module: Any, device: str, keep: int) -> None:
        super().__init__(kernels, module, device)
        self._keep = keep
        self._seen: dict[tuple[str, str], dict[str, Recorded]] = defaultdict(dict)

    def handle(self, kernel: Kernel, original: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with self.active(False):
            phase = "forward" if torch._C._current_graph_task_id() == -1 else "backward"
            seen, text = self._seen[kernel.name, phase], signature((args, kwargs))
            if text not in seen:
                seen[text] = Recorded(kernel, phase, text, copy_of((args, kwargs)))
            seen[text].elements += sum(leaf.numel() for leaf in tensors_in((args, kwargs)))
        return original(*args, **kwargs)

    def heaviest(self) -> list[Recorded]:
        """For each kernel and pass, the calls that handle the most elements."""
        ranked = [sorted(seen.values(), key=lambda call: -call.elements) for seen in self._seen.values()]
        return [call for calls in ranked for call in calls[: self._keep]]


class Watch(TorchDispatchMode):  # type: ignore[misc]
    """Tells a function of each operator that runs, and of its result."""

    def __init__(self, tell: Callable[[Any, Any], None]) -> None:
        super().__init__()
        self._tell = tell

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Else the first operator imports dynamo, which takes seconds.

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        self._tell(operator, result)
        return result


def computes(operator: Any) -> bool:
    """Whether it is more than a view or an allocation."""
    return not (operator.is_view or "empty" in operator.name() or operator is torch.ops.aten._unsafe_view.default)


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def copy_of(call: Call) -> Call:
    """Tensors that share nothing with the given ones, and have the same strides."""

    def copy(value: Any) -> Any:
        if value.layout != torch.strided:
            return value.detach().clone()
        storage = value.untyped_storage().clone()
        return value.new_empty(0).set_(storage, value.storage_offset(), value.shape, value.stride())

    copied: Call = tree_map_only(torch.Tensor, copy, call)
    return copied


def signature(call: Call) -> str:
    """The call as `arguments` would give it, such as "T([8, 4], f32, [1, 8]), dim=0"."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value))}]"
        if isinstance(value, torch.Tensor):
            is_plain = value.layout != torch.strided or value.is_contiguous()
            dtype = dtype_named(str(value.dtype).removeprefix("torch."))
            return f"T({list(value.shape)}, {dtype}{'' if is_plain else f', {list(value.stride())}'})"
        return type(value).__name__ if isinstance(value, torch.nn.Module) else repr(value)

    return ", ".join([*map(text, call[0]), *(f"{name}={text(value)}" for name, value in call[1].items())])
