"""Taking nested inputs and outputs apart. PyTorch's pytree knows most containers, and any other is its attributes."""

import copy
import dataclasses
import enum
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
_DEEPEST = 32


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
    elif depth > _DEEPEST:
        raise TaskError(f"The model returned a {type(value).__name__} that holds itself. Return its tensors.")
    elif opened := _opened(value):
        for key, item in opened[0]:
            yield from _leaves(item, _joined(name, key), depth + 1)
    elif hasattr(value, "__dict__") and not isinstance(value, _NO_DATA):
        # Of an object such as a transformers cache, only the tensors are its result.
        for key, item in _attributes(value):
            if not isinstance(item, _ATOMS) and depth == _DEEPEST:
                continue
            for path, leaf in _leaves(item, _joined(name, key), depth + 1):
                if isinstance(leaf, torch.Tensor):
                    yield path, leaf


def template(value: Any, name: str, found: list[tuple[str, Any]]) -> Rebuild:
    """Adds the value's tensors to `found`, each with its path."""
    if isinstance(value, torch.Tensor):
        found.append((name, value))
        return next
    if isinstance(value, (*_ATOMS, *_NO_DATA)) or not holds_tensors(value):
        return partial(_constant, value)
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
    return [(key, item) for key, item in vars(value).items() if not key.startswith("__")]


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
