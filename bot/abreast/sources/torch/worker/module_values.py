"""What goes into and comes out of each submodule in one call, in the order in which it is computed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.values import from_torch
from abreast.worker import Session, TaskError, Tensor
from abreast.worker.nodes import Node

_SUMS = 509  # A prime, so that no row of a tensor falls on the same sums as the next.
_SMALLEST_MASK = 1e8


def of_a_call(session: Session) -> tuple[list[Node], list[Tensor]]:
    if not isinstance(module := getattr(session, "module", None), torch.nn.Module):
        raise TaskError("This engine does not show its modules.")
    watcher = _Watcher(unwrapped(module))
    session.call()
    return watcher.nodes_and_values()


class _Watcher:
    """Its hooks only copy and append, so that torch.compile can trace them."""

    def __init__(self, model: Any) -> None:
        self._seen: list[tuple[str, str, str, Any]] = []  # Each is an event, a module's name and class, and a value.
        self._readers: dict[int, tuple[str, str, Any]] = {}
        for name, part in model.named_modules():
            if not isinstance(part, torch.jit.ScriptModule):
                kind = type(part).__name__
                part.register_forward_pre_hook(partial(self._enter, name, kind), with_kwargs=True)
                part.register_forward_hook(partial(self._leave, name, kind))

    def _enter(self, name: str, kind: str, _part: Any, args: Any, kwargs: Any) -> None:
        for value in _tensors_in([*args, *kwargs.values()]):
            self._note("input", name, kind, value)
            if value.requires_grad and not torch.compiler.is_compiling():
                if id(value) not in self._readers:
                    value.register_hook(self._on_gradient(id(value)))
                self._readers[id(value)] = name, kind, value  # The innermost module that reads it.
        self._seen.append(("enter", name, kind, None))

    def _leave(self, name: str, kind: str, _part: Any, _args: Any, result: Any) -> None:
        for value in _tensors_in([result]):
            self._note("output", name, kind, value)
        self._seen.append(("leave", name, kind, None))

    def _on_gradient(self, key: int) -> Callable[[Any], None]:
        return lambda gradient: self._note("gradient", *self._readers[key][:2], gradient)

    def _note(self, event: str, name: str, kind: str, value: Any) -> None:
        if value is not None:
            self._seen.append((event, name, kind, value.detach().clone() if _is_traced() else folded(value)))

    def nodes_and_values(self) -> tuple[list[Node], list[Tensor]]:
        nodes, values = [], []
        calls: list[tuple[str, list[str]]] = [("", [])]  # Those under way, each with the keys of its outputs.
        counts: Counter[tuple[str, str]] = Counter()
        for event, name, kind, value in self._seen:
            if event == "enter":
                calls.append((name, []))
            elif event == "leave":
                calls.pop()
            else:
                key = f"{name}/{event}/{counts[name, event]}"
                counts[name, event] += 1
                if event == "output":
                    calls[-1][1].append(key)
                nodes.append((_node(key, event, name, kind, calls[-1][0]), [outputs for _, outputs in calls[1:]]))
                values.append(Tensor.of(folded(value) if isinstance(value, torch.Tensor) else value, name=key))
        return [replace(node, within=tuple(map(tuple, within))) for node, within in nodes], values


def _is_traced() -> bool:
    return bool(torch.compiler.is_compiling())


def _tensors_in(values: list[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors_in(list(value))
        elif isinstance(value, dict):
            found += _tensors_in(list(value.values()))
    return found


def _node(key: str, event: str, name: str, kind: str, caller: str) -> Node:
    """A wrong input is the caller's doing."""
    if event == "input":
        return Node(key, caller, f"before {name.removeprefix(f'{caller}.')}" if name else "the inputs")
    return Node(key, name, kind if event == "output" else f"{kind}, backward")


def folded(value: Any) -> Any:
    """A few sums of all the elements, with fixed random signs. Two of these differ by as much as their tensors do."""
    flat = from_torch(value).array().real.reshape(-1).astype(np.float64)
    flat[np.abs(flat) >= _SMALLEST_MASK] = 0  # A stand-in for infinity would hide all else.
    rows = -(-flat.size // _SUMS)
    padded = np.zeros(rows * _SUMS)
    padded[: flat.size] = flat * _signs(flat.size.bit_length())[: flat.size]
    return padded.reshape(rows, _SUMS).sum(axis=0)


@cache
def _signs(bits: int) -> Any:
    return np.random.RandomState(0).randint(0, 2, 1 << bits, dtype=np.int8) * 2 - 1
