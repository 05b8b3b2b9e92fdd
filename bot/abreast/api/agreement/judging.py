"""One call against the right one: its outputs, what it wrote, and its gradients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abreast.api.agreement import floats, one_tensor, writes
from abreast.api.agreement.floats import Difference, is_float
from abreast.api.agreement.limits import GRADIENTS, limits_for, refuse_unknown_outputs
from abreast.api.agreement.pairing import Pair, of_role, paired, title, with_renamed
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.worker.tensors import TEXT, Tensor

_GRADIENT_ERROR = {"fp32": 0.01, "bf16": 0.3}
_SMALL_GRADIENT = 0.1
_WIDENED = {"fp16": "f16", "bf16": "bf16"}  # What a variant gives in its own precision arrives as f32.


@dataclass(frozen=True)
class Agreement:
    largest_error: float = 0
    problem: str | None = None
    proving: frozenset[str] = frozenset()  # The titles of the tensors whose agreement is evidence.
    blank: frozenset[str] = frozenset()  # Those of the outputs that are empty or all zeros, and so prove nothing.
    added: tuple[str, ...] = ()  # Those of the outputs that the right call lacks.


def agreement(
    got: Sequence[Tensor], right: Sequence[Tensor], tolerance: Tolerance, precision: str = "fp32"
) -> Agreement:
    """`precision` is what `got` was computed in. It raises InputError for a tolerance that makes no sense."""
    got, right = ([_widened(tensor, precision) for tensor in side] for side in (got, right))
    outputs = paired(of_role("output", got), of_role("output", right))
    for position, tensor in outputs.lost.items():
        count = f"The model gave {len(of_role('output', got))} outputs, not {len(of_role('output', right))}."
        return Agreement(problem=f"{title(position, tensor)} is missing. {_names(got) if tensor.name else count}")
    positions = range(len(outputs.pairs) + len(outputs.added))
    refuse_unknown_outputs(tolerance, [*map(str, positions), *(tensor.name for tensor in (*got, *right))])

    scores = [pair for pair in outputs.pairs if is_float(pair.right)]
    found = [
        (pair, one_tensor.difference(pair, limits_for(pair, tolerance, bool(scores)), precision, scores))
        for pair in outputs.pairs
    ]
    largest = max((difference.largest_error for _, difference in found), default=0)
    written = list(writes.pairs(got, right))
    if not any(difference.problem for _, difference in found):
        found = [(pair, _write_difference(pair, tolerance, precision)) for pair in written]
    if wrong := [(pair, difference) for pair, difference in found if difference.problem]:
        pair, worst = max(wrong, key=lambda item: item[1].largest_error)
        return Agreement(worst.largest_error, f"{pair.title}: {worst.problem}")

    limit = tolerance.outputs.get(GRADIENTS, Limits()).rtol
    if problem := writes.lost_argument(got, right) or _gradients(
        of_role("gradient", got), of_role("gradient", right), limit, precision
    ):
        return Agreement(largest, problem)
    blank = {pair.title for pair in outputs.pairs if _is_blank(pair.right)}
    proving = {pair.title for pair in outputs.pairs} - blank
    proving.update(pair.title for pair in written if pair.right.role != "argument" and not _is_blank(pair.right))
    if not all(map(_is_blank, of_role("gradient", right))):
        proving.add("The gradients")
    added = tuple(title(position, tensor) for position, tensor in outputs.added.items())
    return Agreement(largest, None, frozenset(proving), frozenset(blank), added)


def _names(got: Sequence[Tensor]) -> str:
    names = [tensor.name or "one with no name" for tensor in of_role("output", got)]
    return f"The model gave {', '.join(names[:8]) or 'none'}."


def _widened(tensor: Tensor, precision: str) -> Tensor:
    if tensor.dtype != _WIDENED.get(precision):
        return tensor
    return replace(tensor, dtype="f32", data=tensor.array().astype(np.float32).tobytes())


def _is_blank(tensor: Tensor) -> bool:
    values = tensor.array()
    return not (values != "").any() if tensor.dtype == TEXT else not values.any()


def _write_difference(pair: Pair, tolerance: Tolerance, precision: str) -> Difference:
    if math.prod(pair.got.shape) and not pair.got.data:
        return Difference(problem="it is as it was, but the call should have changed it.")
    if math.prod(pair.right.shape) and not pair.right.data:
        return Difference(problem="it has changed, but the call should have left it as it was.")
    if not is_float(pair.right):
        return one_tensor.difference(pair, Limits(), precision)
    own = tolerance.for_dtype(pair.right.dtype)
    return one_tensor.difference(pair, Limits(atol=own.atol, rtol=own.rtol, cosine=own.cosine), precision)


def _gradients(got: Sequence[Tensor], right: Sequence[Tensor], limit: float | None, precision: str) -> str | None:
    found = with_renamed(paired(got, right))
    if lost := [title(position, tensor) for position, tensor in found.lost.items() if not _is_blank(tensor)]:
        return f"{lost[0]} is missing. {len(lost)} of {len(right)} gradients are."
    for pair in found.pairs:
        if pair.got.shape != pair.right.shape:
            return f"{pair.title} is {pair.got.signature}, not {pair.right.signature}."
    differing = [pair for pair in found.pairs if pair.got.data != pair.right.data]
    if not differing:
        return None
    if limit is None:
        limit = _GRADIENT_ERROR[precision]
    # Some gradients are zero but for rounding, as for a bias before a normalisation. They are held to the typical one.
    sizes = [float(np.linalg.norm(tensor.array())) / math.sqrt(math.prod(tensor.shape) or 1) for tensor in right]
    floor = _SMALL_GRADIENT * float(np.quantile(np.nan_to_num(sizes, posinf=0), 0.75))
    errors = [(floats.relative_error(pair.got, pair.right, floor), pair.title) for pair in differing]
    wrong = [(error, name) for error, name in errors if error > limit]
    if not wrong:
        return None
    error, name = max(wrong)
    return (
        f"{name} is off by {error:.0%}. {len(wrong)} of {len(right)} gradients are off by over {limit:.0%}, "
        "though the outputs match."
    )
