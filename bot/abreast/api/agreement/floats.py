"""How near one tensor of floats must be to the right one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from abreast.api.agreement.pairing import place, title
from abreast.worker.magnitudes import RTOL, scale, unmasked
from abreast.worker.tensors import Tensor

if TYPE_CHECKING:
    from abreast.schema.settings.expectations import Limits

OUTPUT_ERROR = {"fp16": 0.01, "bf16": 0.05, "int8": 0.3}
"""By reduced precision: the length of the error ÷ the length of the right answer. An unrelated answer has 1 or more."""

_SMALLEST_STAND_IN = 1e3


@dataclass(frozen=True)
class Difference:
    largest_error: float = 0
    problem: str | None = None  # It follows the tensor's title and a colon.


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype in RTOL


def first_nan(tensors: Sequence[Tensor]) -> str | None:
    for position, tensor in enumerate(tensors):
        if is_float(tensor) and (bad := np.isnan(tensor.array())).any():
            where = place(bad.argmax(), bad.shape)
            return f"{title(position, tensor)} has {bad.sum()} NaN of {bad.size}, the first at {where}."
    return None


def difference(got: Tensor, right: Tensor, limits: "Limits", precision: str) -> Difference:
    """They have one shape, and are not empty."""
    own, wanted = _wide(got), _wide(right)
    if precision in OUTPUT_ERROR:
        own = _with_the_same_masks(own, wanted)
    errors = _errors(own, wanted)
    largest = float(errors.max())
    if math.isinf(largest):
        count, at = np.isinf(errors).sum(), errors.argmax()
        found = f"got {own.flat[at]:.6g} at {place(at, own.shape)}, expected {wanted.flat[at]:.6g}."
        return Difference(largest, f"{found} {count} of {errors.size} values differ by a NaN or an infinity.")
    is_reduced = precision in OUTPUT_ERROR
    if limits.cosine is not None or limits.top_k:
        problem = _unlike(own, wanted, limits)
        if problem or is_reduced or (limits.atol is None and limits.rtol is None):
            return Difference(largest, problem)
    if not is_reduced:
        return _by_element(own, wanted, errors, RTOL[right.dtype], limits)
    # A model's atol and rtol are written for fp32. With fewer bits single values stray, so the whole is judged.
    error, limit = _relative(own, wanted, 0), max(OUTPUT_ERROR[precision], limits.rtol or 0)
    if error <= limit:
        return Difference(largest)
    return Difference(largest, f"it is off by {error:.1%} of its length, and {precision} may be {limit:.0%}.")


def relative_error(got: Tensor, right: Tensor, floor: float = 0) -> float:
    """`floor` is the least root mean square that the right answer is taken to have."""
    return 0 if got.data == right.data else _relative(_wide(got), _wide(right), floor)


def _with_the_same_masks(got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
    """A stand-in for infinity, such as -1e9, is another number in each precision. Any as far out will do."""
    size = np.abs(wanted)
    ordinary = unmasked(size[np.isfinite(size)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        is_alike = (np.abs(got) > max(2 * ordinary, _SMALLEST_STAND_IN)) & (np.sign(got) == np.sign(wanted))
        return np.where((size > ordinary) & is_alike, wanted, got)


def _relative(got: NDArray[Any], wanted: NDArray[Any], floor: float) -> float:
    error = float(np.linalg.norm(_errors(got, wanted)))
    length = max(float(np.linalg.norm(unmasked(np.abs(wanted[np.isfinite(wanted)])))), floor * math.sqrt(wanted.size))
    if error == 0:
        return 0
    return error / length if length else math.inf


def _wide(tensor: Tensor) -> NDArray[Any]:
    values = tensor.array()
    return values.astype(np.result_type(values, np.float64))


def _errors(got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
    """A NaN or an infinity has no error against its like, and an infinite one against anything else."""
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.nan_to_num(np.where(same, 0, np.abs(got - wanted)), nan=np.inf, posinf=np.inf)


def _by_element(
    got: NDArray[Any], wanted: NDArray[Any], errors: NDArray[Any], usual: float, limits: "Limits"
) -> Difference:
    size = np.where(np.isfinite(wanted), np.abs(wanted), 0)
    rtol = usual if limits.rtol is None else limits.rtol
    atol = usual * scale(size) if limits.atol is None else limits.atol
    beyond = errors > atol + rtol * size
    if not beyond.any():
        return Difference(float(errors.max()))
    worst = np.where(beyond, errors, -1).argmax()
    return Difference(
        float(errors.flat[worst]),
        f"largest error {errors.flat[worst]:.3g} at {place(worst, got.shape)} "
        f"(got {got.flat[worst]:.6g}, expected {wanted.flat[worst]:.6g}). "
        f"{beyond.sum()} of {beyond.size} values are beyond atol {atol:.2g} + rtol {rtol:.2g}.",
    )


def _unlike(got: NDArray[Any], wanted: NDArray[Any], limits: "Limits") -> str | None:
    """By the measures that suit a quantised model, whose single values may be far off."""
    finite = np.isfinite(wanted)
    if limits.cosine is not None and (cosine := _cosine(got[finite], wanted[finite])) < limits.cosine:
        return f"cosine similarity {cosine:.6f} is below {limits.cosine:g}."
    if limits.top_k is None:
        return None
    least = 1 if limits.agreement is None else limits.agreement
    own, right = (np.where(np.isnan(wanted), -np.inf, values.real) for values in (got, wanted))
    if (share := _top_share(own, right, limits.top_k)) < least:
        return f"{share:.1%} of the top {limits.top_k} agree, below {least:.1%}."
    return None


def _cosine(got: NDArray[Any], wanted: NDArray[Any]) -> float:
    if np.array_equal(got, wanted):
        return 1.0
    lengths = np.linalg.norm(got) * np.linalg.norm(wanted)
    return float(np.vdot(got, wanted).real / lengths) if 0 < lengths < np.inf else 0.0


def _top_share(got: NDArray[Any], wanted: NDArray[Any], count: int) -> float:
    """How many of the largest along the last dimension belong there. A tie in the right answer counts for both."""
    chosen = np.argsort(-got, axis=-1, kind="stable")[..., :count]
    bar = np.sort(wanted, axis=-1)[..., -count, np.newaxis]
    return float((np.take_along_axis(wanted, chosen, axis=-1) >= bar).mean())
