"""A call's arguments as JSON: `[positional, keywords]`, in which a table stands for what JSON lacks.

The tables are `{"tensor": {dtype, shape, strides, span}}`, `{"torch": "float32"}`, `{"float": "inf"}` and
`{"tuple": [...]}`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from abreast.worker.tensors import Tensor, seeded

Template = list[Any]
Spec = dict[str, Any]


def fill(
    template: Template, tensor: Callable[[Spec], Any], constant: Callable[[str], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments, with each tensor and each of PyTorch's constants made by a function, from left to right."""

    def value(item: Any) -> Any:
        if isinstance(item, list):
            return [value(part) for part in item]
        if not isinstance(item, dict):
            return item
        ((kind, content),) = item.items()
        makers: dict[str, Callable[[Any], Any]] = {"tensor": tensor, "torch": constant, "float": float}
        return tuple(value(content)) if kind == "tuple" else makers[kind](content)

    return value(template[0]), {name: value(item) for name, item in template[1].items()}


def specs(template: Template) -> list[Spec]:
    found: list[Spec] = []
    fill(template, found.append, str)
    return found


def seeded_inputs(template: Template, seed: int) -> Sequence[Tensor]:
    return [seeded(spec["dtype"], spec["shape"], [seed, at], spec["span"]) for at, spec in enumerate(specs(template))]
