"""How far integers, booleans and text may differ from the right ones. They are labels, and have no length."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from abreast.api.agreement.floats import OUTPUT_ERROR, Difference
from abreast.api.agreement.pairing import Pair, place
from abreast.worker.tensors import TEXT, Tensor

if TYPE_CHECKING:
    from abreast.schema.settings.expectations import Limits

_AGREEMENT = {"fp16": 0.95, "bf16": 0.9, "int8": 0.7}  # A near tie may go either way when there are fewer bits.


def difference(got: Tensor, right: Tensor, limits: "Limits", precision: str, scores: Sequence[Pair]) -> Difference:
    """They have one shape, and are not empty. `scores` are the call's float outputs."""
    own, wanted = got.array(), right.array()
    differs = own != wanted
    largest = 0.0
    if wanted.dtype.kind in "iu":
        # The larger less the smaller is exact in unsigned arithmetic, even where it wraps.
        errors = np.maximum(own, wanted).astype(np.uint64) - np.minimum(own, wanted).astype(np.uint64)
        differs, largest = errors > (limits.atol or 0), float(errors.max())
    least = limits.agreement
    if least is None:
        least = _AGREEMENT.get(precision, 1)
    if precision in OUTPUT_ERROR and (ties := _near_ties(own, wanted, scores, precision)) is not None:
        differs = differs & ~ties
    # Zeros on both sides are left out. Else a sparse mask would agree with an empty one.
    counted = differs.size if right.dtype == TEXT else np.count_nonzero((own != 0) | (wanted != 0))
    share = 1 - float(differs.sum()) / max(counted if limits.agreement is None else differs.size, 1)
    if not differs.any() or (least < 1 and share >= least - 1e-12):
        return Difference(largest)
    first = differs.argmax()
    shown = [_shown(values.flat[first], right.dtype) for values in (own, wanted)]
    problem = (
        f"{differs.sum()} of {differs.size} values differ, the first at {place(first, right.shape)} "
        f"(got {shown[0]}, expected {shown[1]})."
    )
    if least < 1:
        problem += f" {share:.1%} agree, below {least:.0%}."
    return Difference(largest, problem)


def _near_ties(got: NDArray[Any], wanted: NDArray[Any], scores: Sequence[Pair], precision: str) -> NDArray[Any] | None:
    """Where the integers rank another output: whether each choice scores all but as well as the right one."""
    if wanted.dtype.kind not in "iu":
        return None
    for pair in scores:
        values = pair.right.array().real
        rows = values.shape[:-1]
        if not values.ndim or not values.size or rows not in (wanted.shape, wanted.shape[:-1]):
            continue
        own, right = (choices.reshape(*rows, -1).astype(np.int64) for choices in (got, wanted))
        if min(own.min(), right.min()) < 0 or max(own.max(), right.max()) >= values.shape[-1]:
            continue
        best = np.take_along_axis(values, right, axis=-1)
        if not np.array_equal(best, -np.sort(-values, axis=-1)[..., : right.shape[-1]]):
            continue
        noise = OUTPUT_ERROR[precision] * np.sqrt(np.mean(np.square(values[np.isfinite(values)])))
        gaps = np.abs(best - np.take_along_axis(values, own, axis=-1))
        ties: NDArray[Any] = (gaps <= noise).reshape(wanted.shape)
        return ties
    return None


def _shown(value: Any, dtype: str) -> str:
    return repr(str(value)[:40]) if dtype == TEXT else str(value)
