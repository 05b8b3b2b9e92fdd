"""The first value of a model that is wrong, and which values to look at next."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

import numpy as np

from abreast.api.agreement import relative_error
from abreast.schema.explanations import MOST_POINTS, Against, Divergence, Point
from abreast.worker import Tensor
from abreast.worker.nodes import Node
from abreast.worker.tensors import TEXT

Errors = Mapping[str, float]
"""By a node's key. A NaN where the right value has none, or another shape, is an infinite error."""

_ROUNDING = {"fp32": 1e-6, "fp16": 1e-3, "bf16": 1e-2, "int8": 3e-2}
_ROUNDING_OF = {"f16": "fp16", "bf16": "bf16"}
_ABOVE_ROUNDING = 3
_LARGEST_ERROR = 1e9


def errors_of(got: Sequence[Tensor], right: Sequence[Tensor]) -> dict[str, float]:
    """Of the values that both have."""
    wanted = {tensor.name: tensor for tensor in right if tensor.dtype != TEXT}
    errors = {}
    for tensor in got:
        if (other := wanted.get(tensor.name)) and tensor.dtype != TEXT:
            errors[tensor.name] = relative_error(tensor, other) if tensor.shape == other.shape else math.inf
    return errors


def rounding_of(precision: str, values: Sequence[Tensor]) -> float:
    """The error that a right model may have. A model may itself be written in fewer bits."""
    return max(_ROUNDING[name] for name in {precision, *(_ROUNDING_OF.get(one.dtype, "fp32") for one in values)})


def lasting(nodes: Sequence[Node], errors: Errors, rounding: float) -> dict[str, float]:
    """Less the errors that a later step undoes, as when a change moves a factor from after a product to before it."""

    def is_right(key: str) -> bool:
        return errors.get(key, math.inf) <= _ABOVE_ROUNDING * rounding

    reaching = {node.key for node in nodes if node.is_output} or {node.key for node in nodes}
    for node in reversed(nodes):
        if node.key in reaching and not is_right(node.key):
            reaching.update(node.inputs)
    found = {}
    for node in nodes:
        is_undone = node.key not in reaching or any(outputs and all(map(is_right, outputs)) for outputs in node.within)
        if node.key in errors and (is_right(node.key) or not is_undone):
            found[node.key] = errors[node.key]
    return found


def following(nodes: Sequence[Node], wrong: Node) -> list[Node]:
    """The nodes that it feeds, directly or not."""
    fed, found = {wrong.key}, []
    for node in nodes:
        if not fed.isdisjoint(node.inputs):
            fed.add(node.key)
            found.append(node)
    return found


def limit_of(errors: Errors, rounding: float) -> float:
    """A value is wrong if, on a logarithmic scale, its error is nearer to the largest than to rounding."""
    largest = min(max(errors.values(), default=0), 1)
    return max(math.sqrt(rounding * largest), _ABOVE_ROUNDING * rounding)


def first_wrong(nodes: Sequence[Node], errors: Errors, rounding: float) -> Node | None:
    limit = limit_of(errors, rounding)
    return next((node for node in nodes if errors.get(node.key, 0) > limit), None)


def suspects(nodes: Sequence[Node], errors: Errors, wrong: Node) -> list[Node]:
    """The nodes that feed the first wrong one, less those that feed a right one. They have not been looked at."""
    earlier = list(takewhile(lambda node: node != wrong, nodes))
    cleared = _with_ancestors(earlier, [node.key for node in earlier if node.key in errors])
    feeding = _with_ancestors(earlier, wrong.inputs) - cleared
    return [node for node in earlier if node.key in feeding and not node.is_input]


def _with_ancestors(nodes: Sequence[Node], keys: Collection[str]) -> set[str]:
    found = set(keys)
    for node in reversed(nodes):
        if node.key in found:
            found.update(node.inputs)
    return found


def spread_out(nodes: Sequence[Node], count: int) -> list[Node]:
    """So many that divide them evenly."""
    if len(nodes) <= count:
        return list(nodes)
    return [nodes[len(nodes) * at // (count + 1)] for at in range(1, count + 1)]


def record(nodes: Sequence[Node], errors: Errors, wrong: Node, against: Against, is_exact: bool = True) -> Divergence:
    seen = [node for node in nodes if node.key in errors]
    at = seen.index(wrong)
    # Of many, each stretch keeps its worst. No stretch holds values from both before and after the first wrong one.
    size = math.ceil(len(seen) / (MOST_POINTS - 3))
    ends = sorted({*range(0, len(seen), size), at, at + 1, len(seen)})
    stretches = [stretch for stretch in np.split(np.arange(len(seen)), ends) if stretch.size]
    kept = [max((seen[index] for index in stretch), key=lambda node: errors[node.key]) for stretch in stretches]
    return Divergence(
        against=against,
        first=_point(wrong, errors),
        error_before=max((errors[node.key] for node in seen[:at]), default=0),
        is_exact=is_exact,
        points=[_point(node, errors) for node in kept],
    )


def _point(node: Node, errors: Errors) -> Point:
    error = errors[node.key]
    if math.isfinite(error):
        return Point(layer=node.layer, operation=node.operation, error=min(error, _LARGEST_ERROR))
    return Point(layer=node.layer, operation=node.operation, error=1, has_nan=True)
