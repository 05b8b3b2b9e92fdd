"""Taking nested inputs and outputs apart. PyTorch's pytree knows most containers, and any other is its attributes."""

import copy
import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from abreast.worker import TaskError

Rebuild = Callable[[Iterator[Any]], Any]
"""Makes the value again, with each of its tensors taken from the iterator."""

_ATOMS = (torch.Tensor, np.ndarray, np.generic, bool, int, float, complex, str, bytes, enum.Enum, type(None))
_NO_DATA = (type, torch.nn.Module, torch.dtype, torch.device)
_DEEPEST = 12  # An object may hold itself.


def leaves(value: Any, name: str = "") -> list[tuple[str, Any]]:
    """The tensors, numbers and text in what a model returned, in order, each with its path if it has a key."""
    found = list(_leaves(value, name, 0))
    if not found and not isinstance(value, (*_ATOMS, list, tuple, Mapping)):
        raise TaskError(f"The model returned a {type(value).__name__}, which holds no tensor. Return its tensors.")
    return found


def _leaves(value: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, enum.Enum):
        yield name, value.name
    elif isinstance(value, _ATOMS):
        if value is not None:
            yield name, value
    elif isinstance(value, Iterator):
        raise TaskError("The model returned a generator, whose work a call would not do. Return a list.")
    elif depth > _DEEPEST or not is_container(value):
        return
    elif opened := _opened(value):
        for key, item in opened[0]:
            yield from _leaves(item, _joined(name, key), depth + 1)
    else:
        # The numbers and text in a library's object, such as a transformers cache, are its own bookkeeping.
        is_a_librarys = type(value).__module__.startswith(("torch.", "transformers."))
        for key, item in _attributes(value):
            for path, leaf in _leaves(item, _joined(name, key), depth + 1):
                if isinstance(leaf, torch.Tensor | np.ndarray) or not (is_a_librarys or key.startswith("_")):
                    yield path, leaf


def is_container(value: Any) -> bool:
    if isinstance(value, (*_ATOMS, *_NO_DATA)) or inspect.isroutine(value) or inspect.ismodule(value):
        return False
    return isinstance(value, list | tuple | Mapping) or hasattr(value, "__dict__") or hasattr(value, "__slots__")


def is_input(value: Any) -> bool:
    """A sparse tensor cannot be passed between processes, so it stays as the model's code made it."""
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def template(value: Any, name: str, found: list[tuple[str, Any]]) -> Rebuild:
    """Adds the value's tensors to `found`, each with its path. Each call gets containers of its own to change."""
    if is_input(value):
        found.append((name, value))
        return next
    if not is_container(value):
        return partial(_constant, value)
    if not holds_tensors(value) and not _opened(value):
        return lambda _tensors: copy.deepcopy(value)
    items, make = _opened(value) or (_attributes(value), partial(_with_attributes, value))
    parts = [template(item, f"{name}.{key}", found) for key, item in items]
    return lambda tensors: make([part(tensors) for part in parts])


def _constant(value: Any, _tensors: Iterator[Any]) -> Any:
    return value


def holds_tensors(value: Any) -> bool:
    return any(isinstance(leaf, torch.Tensor) for _, leaf in _leaves(value, "", 0))


def _opened(value: Any) -> tuple[list[tuple[Any, Any]], Callable[[list[Any]], Any]] | None:
    """One level of a container: its items with their keys, and how to make it of others."""
    kind = type(value)
    if kind in (list, tuple, torch.Size):
        return list(enumerate(value)), kind
    if isinstance(value, Mapping):
        keys = list(value)
        return [(str(key), value[key]) for key in keys], partial(_with_items, value, keys)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _attributes(value), partial(_with_attributes, value)
    items, spec = pytree.tree_flatten(value, is_leaf=lambda item: item is not value)
    if spec.is_leaf():
        return (list(enumerate(value)), kind) if isinstance(value, list | tuple) else None
    names = getattr(value, "_fields", None) or getattr(value, "__match_args__", None) or ()
    keys = list(names) if len(names) == len(items) else list(range(len(items)))
    return list(zip(keys, items, strict=True)), partial(pytree.tree_unflatten, treespec=spec)


def _attributes(value: Any) -> list[tuple[Any, Any]]:
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()) if hasattr(value, name)]
    keys = [*getattr(value, "__dict__", ()), *slots]
    return [(key, getattr(value, key)) for key in keys if not key.startswith("__")]


def _with_attributes(value: Any, items: list[Any]) -> Any:
    made = copy.copy(value)
    for (key, _), item in zip(_attributes(value), items, strict=True):
        object.__setattr__(made, key, item)
    return made


def _with_items(value: Any, keys: list[Any], items: list[Any]) -> Any:
    if type(value) is dict:
        return dict(zip(keys, items, strict=True))
    made = copy.copy(value)
    for key, item in zip(keys, items, strict=True):
        made[key] = item
    return made


def _joined(name: str, key: Any) -> str:
    """The items of an outermost list have only their position."""
    if not name:
        return key if isinstance(key, str) else ""
    return f"{name}.{key}"
