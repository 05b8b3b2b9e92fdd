"""The sizes of a model's dynamic dimensions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from abreast.api import InputError
from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import suggestion
from abreast.schema.settings.model import blamed_on
from abreast.schema.sizes import MAX_ELEMENTS
from abreast.worker import Tensor
from abreast.worker.declared import Declared

_DEFAULT_SIZE = 1


def sizes(
    benchmark: AnyBenchmark, declared: Sequence[Declared], given: Mapping[str, Sequence[Tensor]]
) -> dict[str, int]:
    """By the name of each dimension that `dims` or a given input sets. An input overrules `dims` that models share."""
    with blamed_on("dims", benchmark.folder, benchmark.root):
        _check_names(benchmark, declared)
        asked = _by_dimension(benchmark.options.dims, declared)
        own = {name: size for name, size in benchmark.options.dims.items() if name not in benchmark.shared_dims}
        own = _by_dimension(own, declared)
        for wanted in declared:
            for tensor in given.get(wanted.name, ()):
                for name, size in _sizes_in(tensor, wanted).items():
                    if own.get(name, size) != size:
                        raise InputError(
                            f'"{name}" is {own[name]}, but `inputs` gives "{tensor.name}" as {tensor.signature}. '
                            "Correct or remove one of them."
                        )
                    asked[name] = size
    return asked


def with_sizes(declared: Declared, known: Mapping[str, int]) -> Declared:
    """The input with no dynamic dimension left."""
    if not declared.dtype:
        raise InputError(
            f'abreast cannot seed "{declared.name}", which is {declared.written}. '
            f'Give its shape, as in inputs = {{ "{declared.name}" = "1x3xf32" }}.'
        )
    shape = []
    for axis, size in enumerate(declared.shape):
        if isinstance(size, str):
            shape.append(known.get(_name(declared, axis), _DEFAULT_SIZE))
        else:
            shape.append(size)
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise InputError(f'"{declared.name}" would have more than {MAX_ELEMENTS} elements. Lower `dims`.')
    return replace(declared, shape=tuple(shape))


def _dynamic_axes(declared: Declared) -> list[int]:
    return [axis for axis, size in enumerate(declared.shape) if isinstance(size, str)]


def _place(declared: Declared, axis: int) -> str:
    return f"{declared.name}[{axis}]"


def _name(declared: Declared, axis: int) -> str:
    """A dimension with no name of its own goes by its place, as in "x[0]"."""
    return str(declared.shape[axis]) or _place(declared, axis)


def _aliases(declared: Sequence[Declared]) -> dict[str, str]:
    """Each word that `dims` may use → the name of its dimension."""
    aliases = {}
    for wanted in declared:
        for axis in _dynamic_axes(wanted):
            name = _name(wanted, axis)
            aliases[name] = aliases[_place(wanted, axis)] = name
    return aliases


def _by_dimension(dims: Mapping[str, int], declared: Sequence[Declared]) -> dict[str, int]:
    aliases = _aliases(declared)
    return {aliases[word]: size for word, size in dims.items() if word in aliases}


def _sizes_in(tensor: Tensor, declared: Declared) -> dict[str, int]:
    if len(tensor.shape) != len(declared.shape):
        return {}
    return {_name(declared, axis): tensor.shape[axis] for axis in _dynamic_axes(declared)}


def _check_names(benchmark: AnyBenchmark, declared: Sequence[Declared]) -> None:
    """A name that models share may be meant for others. It is an error only if it looks like a slip."""
    dims, aliases = benchmark.options.dims, _aliases(declared)
    names = set(aliases.values())
    unset = names - _by_dimension(dims, declared).keys()
    for word in dims:
        if word in aliases:
            continue
        if word not in benchmark.shared_dims:
            fix = suggestion(word, names) if names else "All its shapes are static, so remove it."
            raise InputError(f'the model has no dynamic dimension "{word}". {fix}')
        if "[" not in word and (close := get_close_matches(word, unset, n=1)):
            raise InputError(
                f'the model has no dynamic dimension "{word}". Did you mean "{close[0]}"? If not, set that one too.'
            )
