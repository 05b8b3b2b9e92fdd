"""Whether outputs agree with the right ones. Pure."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abreast.api.engine import Agreement
from abreast.schema.errors import suggestion
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.worker.magnitudes import RTOL, scale
from abreast.worker.tensors import Tensor

Rule = Callable[[str, Tensor, Tensor, Limits], Agreement]


def first_nan(outputs: Sequence[Tensor]) -> str | None:
    for at, output in enumerate(outputs):
        if output.dtype in RTOL and (bad := np.isnan(output.array())).any():
            return f"{_name(at, output)} has {bad.sum()} NaN of {bad.size}, the first at {_place(bad.argmax(), bad)}."
    return None


def agreement(
    outputs: Sequence[Tensor], right: Sequence[Tensor], tolerance: Tolerance, rule: Rule | None = None
) -> Agreement:
    """`rule` judges each output by its own limits, in place of `of_output`."""
    if len(outputs) != len(right):
        return Agreement(0, f"The model gave {len(outputs)} outputs, not {len(right)}.")
    if nan := first_nan(outputs):
        return Agreement(0, nan)
    known = {*map(str, range(len(right))), *(tensor.name for tensor in (*outputs, *right) if tensor.name)}
    for key in sorted(tolerance.outputs.keys() - known):
        return Agreement(0, f'`tolerance.outputs` names "{key}", which is no output. {suggestion(key, known)}')
    found = []
    for position, (output, wanted) in enumerate(zip(outputs, right, strict=True)):
        own = next(filter(None, map(tolerance.outputs.get, (str(position), wanted.name, output.name))), Limits())
        limits = tolerance.model_copy(update=own.model_dump(exclude_none=True, by_alias=False))
        found.append((rule or of_output)(_name(position, wanted), output, wanted, limits))
    wrong = [result for result in found if result.problem]
    return max(wrong or found, key=lambda result: result.largest_error, default=Agreement(0, None))


def of_output(name: str, output: Tensor, right: Tensor, limits: Limits) -> Agreement:
    if output.signature != right.signature:
        return Agreement(0, f"{name} is {output.signature}, not {right.signature}.")
    got, wanted = output.array(), right.array()
    if got.size == 0:
        return Agreement(0, None)
    differs = got != wanted
    wide = np.result_type(got.dtype, np.float64)
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(
            np.where(differs, np.abs(got.astype(wide) - wanted.astype(wide)), 0), nan=np.inf, posinf=np.inf
        )
    if limits.cosine is not None or limits.top_k:
        problem = _unlike(got.astype(wide), wanted.astype(wide), errors, limits)
        if problem or (limits.atol is None and limits.rtol is None):
            return Agreement(float(errors.max()), problem and f"{name}: {problem}")
    size = np.where(np.isfinite(wanted), np.abs(wanted.astype(wide)), 0)
    rtol = RTOL.get(right.dtype, 0) if limits.rtol is None else limits.rtol
    atol = RTOL.get(right.dtype, 0) * scale(size) if limits.atol is None else limits.atol
    beyond = errors > atol + rtol * size if atol or rtol else differs
    if not beyond.any():
        return Agreement(float(errors.max()), None)
    worst = np.where(beyond, errors, -1).argmax()
    return Agreement(
        float(errors.flat[worst]),
        f"{name}: largest error {errors.flat[worst]:.3g} at {_place(worst, got)} "
        f"(got {got.flat[worst]:.6g}, expected {wanted.flat[worst]:.6g}). "
        f"{beyond.sum()} of {beyond.size} values are beyond atol {atol:.2g} + rtol {rtol:.2g}.",
    )


def _unlike(got: NDArray[Any], wanted: NDArray[Any], errors: NDArray[Any], limits: Limits) -> str | None:
    """By the measures that suit a quantised model, whose single values may be far off."""
    finite = np.isfinite(got) & np.isfinite(wanted)
    if (wrong := ~finite & (errors > 0)).any():
        at = wrong.argmax()
        return f"got {got.flat[at]:.6g} at {_place(at, got)}, expected {wanted.flat[at]:.6g}."
    if limits.cosine is not None and (cosine := _cosine(got[finite], wanted[finite])) < limits.cosine:
        return f"cosine similarity {cosine:.6f} is below {limits.cosine:g}."
    if limits.top_k is None:
        return None
    width, least = got.shape[-1] if got.ndim else 1, 1 if limits.agreement is None else limits.agreement
    if limits.top_k >= width:
        return f"top-k {limits.top_k} takes all of its last dimension, so it would pass anything. Lower it."
    share = _top_share(got.real, wanted.real, limits.top_k)
    return f"{share:.1%} of the top {limits.top_k} agree, below {least:.1%}." if share < least else None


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


def _name(at: int, tensor: Tensor) -> str:
    return f"Output {at} ({tensor.name})" if tensor.name else f"Output {at}"


def _place(flat: Any, array: NDArray[Any]) -> list[int]:
    return [int(index) for index in np.unravel_index(flat, array.shape)]
