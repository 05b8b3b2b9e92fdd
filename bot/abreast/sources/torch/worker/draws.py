"""The random numbers that building a module draws, so that another version of its code can be given the same.

It is the draws that are copied, and not the weights. Whatever the code makes of them is then still under test.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from abreast.sources.torch.worker import state
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.values import from_torch, to_torch
from abreast.worker import Tensor

_OVERWRITES = ("aten::copy_", "aten::fill_", "aten::zero_")


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Numbers the draws, and follows each into the tensors that are made of it."""

    def __init__(self, keep: bool) -> None:
        super().__init__()
        self._keep = keep
        self.shapes: list[str] = []
        self.values: list[Any] = []
        self._sources: dict[int, tuple[int, ...]] = {}  # By storage.

    def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        read = [value for value in tree_leaves((args, kwargs)) if state.is_dense(value)]
        is_draw = _is_draw(operator, result)
        overwrites = (is_draw and operator._schema.is_mutable) or operator._schema.name in _OVERWRITES
        if overwrites and read and read[0].nbytes == read[0].untyped_storage().nbytes():
            read = read[1:]
        sources = [draw for value in read for draw in self._sources.get(_storage(value), ())]
        if is_draw:
            sources.append(len(self.shapes))
            self.shapes.append(f"{list(result.shape)} {result.dtype}")
            self.values.append(result.clone() if self._keep else None)
        for value in filter(state.is_dense, tree_leaves(result)):
            self._sources[_storage(value)] = tuple(dict.fromkeys(sources))
        return result

    def sources(self, module: Any) -> dict[str, list[int]]:
        """By the name of each of the module's tensors: the draws that it is made of."""
        module = unwrapped(module)
        held = dict(module.named_parameters(remove_duplicate=False))
        held |= {slot.name: slot.value for slot in state.slots_of(module)}
        dense = {name: value for name, value in held.items() if state.is_dense(value)}
        return {name: list(self._sources.get(_storage(value), ())) for name, value in dense.items()}

    def saved(self, number: int) -> Tensor:
        return from_torch(self.values[number], str(number))


class Replayer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, values: Mapping[int, Tensor]) -> None:
        """By the number of the draw that each replaces."""
        super().__init__()
        self._values, self._count = values, 0

    def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if _is_draw(operator, result):
            if self._count in self._values:
                result.copy_(to_torch(self._values[self._count]))
            self._count += 1
        return result


class DrawTwice(TorchFunctionMode):  # type: ignore[misc]
    """Gives other example inputs than usual, even to code that sets a seed of its own."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "").startswith("rand"):
            function(*args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))


def _is_draw(operator: Any, result: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in operator.tags and state.is_dense(result)


def _storage(value: Any) -> int:
    return int(value.untyped_storage()._cdata)
