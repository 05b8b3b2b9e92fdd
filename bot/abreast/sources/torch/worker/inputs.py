"""Engines pass tensors by position. This lets a model take them by keyword, in containers, and beside flags."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from abreast.sources.torch.worker import trees
from abreast.worker import TaskError
from abreast.worker.recipe import Examples, Recipe

Call = tuple[Sequence[Any], dict[str, Any]]


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    """A module of abreast's around the user's."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class Adapter(Wrapper):
    """Takes the tensors alone, in order, and calls the model with all its arguments."""

    def __init__(self, model: Any, arrange: Callable[[Iterator[Any]], Call]) -> None:
        super().__init__(model)
        self.arrange = arrange

    def forward(self, *inputs: Any) -> Any:
        args, kwargs = self.arrange(iter(inputs))
        return self.model(*args, **kwargs)


def unwrapped(module: Any) -> Any:
    """The user's own module, whose names for its tensors are the ones to show."""
    return module.model if isinstance(module, Wrapper) else module


def as_call(module: Any, examples: Any) -> Call:
    """Example inputs are one value, a list of arguments, a dict of keywords, or a pair of those two."""
    if isinstance(examples, Mapping):
        is_keywords = all(isinstance(key, str) for key in examples) and _binds(module, (), dict(examples))
        return ((), dict(examples)) if is_keywords else ((examples,), {})
    if not isinstance(examples, list | tuple | Iterator):
        return (examples,), {}
    match list(examples):
        case [list() | tuple() as args, dict() as kwargs] if _is_pair(module, args, kwargs):
            return args, kwargs
        case arguments:
            return arguments, {}


def _is_pair(module: Any, args: Sequence[Any], kwargs: dict[Any, Any]) -> bool:
    if not _binds(module, (args, kwargs), {}):
        return True
    return set(kwargs) <= set(_parameters(module)) and _binds(module, args, kwargs)


def adapted(module: Any, call: Call | None, recipe: Recipe) -> tuple[Any, Examples | None]:
    """The module as one that takes the benchmark's inputs by position, and its example inputs."""
    args, kwargs = call or ((), {})
    examples: Examples = []
    titles = [*_parameters(module), *map(str, range(len(args)))]
    positional = [trees.template(value, title, examples) for value, title in zip(args, titles, strict=False)]
    keywords = {name: trees.template(value, name, examples) for name, value in kwargs.items()}
    paths = [path for path, _ in examples]

    def as_in_the_examples(tensors: Iterator[Any]) -> Call:
        return [part(tensors) for part in positional], {name: part(tensors) for name, part in keywords.items()}

    is_plain = not kwargs and all(trees.is_input(value) for value in args)
    given = recipe.input_names
    if given is None:
        if is_plain:
            return module, call and [("", value) for value in args]
        return Adapter(module, as_in_the_examples), examples
    if not is_plain and sorted(given) == sorted(paths):
        order = [given.index(path) for path in paths]
        return Adapter(module, lambda tensors: as_in_the_examples(_reordered(tensors, order))), None
    flags = {name: value for name, value in kwargs.items() if not trees.holds_tensors(value)}
    if _are_keywords(module, given, recipe.by_name):
        flags |= {title: value for value, title in zip(args, titles, strict=False) if not trees.holds_tensors(value)}
        return _by_keyword(module, given, flags), None
    if not is_plain and len(given) == len(paths):
        return Adapter(module, as_in_the_examples), None
    if not args and kwargs and set(paths) <= set(kwargs):
        if len(given) > len(paths):
            raise TaskError(f"The model takes {', '.join(paths)}, but `inputs` has {len(given)}. Give them by name.")
        return _by_keyword(module, paths[: len(given)], flags), None
    return module, None


def _reordered(tensors: Iterator[Any], order: Sequence[int]) -> Iterator[Any]:
    given = list(tensors)
    return iter([given[position] for position in order])


def _by_keyword(module: Any, names: Sequence[str], flags: dict[str, Any]) -> Adapter:
    return Adapter(module, lambda tensors: ((), {**flags, **dict(zip(names, tensors, strict=True))}))


def _are_keywords(module: Any, names: Sequence[str], insist: bool) -> bool:
    """A file's arrays may have names that mean nothing to the model. Those of a table must."""
    known = _parameters(module)
    unknown = [name for name in names if name not in known]
    if not insist:
        return bool(names) and not unknown
    # A model that names its inputs and takes **kwargs besides, as all of transformers do, would drop a misspelt one.
    if unknown and (known or not _binds(module, (), dict.fromkeys(names))):
        raise TaskError(f'inputs: the model has no input "{unknown[0]}". It takes {", ".join(known) or "no names"}.')
    return True


def _parameters(module: Any) -> list[str]:
    found = _signature(module).parameters.values()
    return [taken.name for taken in found if taken.kind not in (taken.VAR_KEYWORD, taken.VAR_POSITIONAL)]


def _binds(module: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        _signature(module).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _signature(module: Any) -> inspect.Signature:
    try:
        return inspect.signature(module.forward)
    except ValueError:  # A TorchScript module may have none.
        return inspect.signature(lambda *args, **kwargs: None)
