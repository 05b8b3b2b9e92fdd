"""Changes in a series whose runs also timed the commit before. Pairs tell a change of code from one of machine."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from abreast.history.changes import RUNS_TO_KNOW_NOISE, THRESHOLD, Change, Trend, Values, robust_deviation, trend_of

_ALPHA_OF_ONE_RUN = 1e-5
_SUPPORT = 2.0  # In standard errors.
_MISPLACEMENT = 2  # In points.


@dataclass(frozen=True)
class Pairs:
    """For each point, what its run measured against its base. Where it had none, the ratio is NaN."""

    ratios: Values  # log(head ÷ base).
    errors: Values  # Their standard errors.
    counts: Values
    adjacent: NDArray[np.bool_]  # Whether the base is the point before, so that no commit lies outside the pair.


def trend_with_pairs(values: Values, pairs: Pairs, min_effect: float) -> Trend:
    """A step that its own run confirms counts at once. Other changes are sought with those steps divided out."""
    stepped = _confirmed_steps(pairs, min_effect)
    scale = np.exp(np.cumsum(np.where(stepped, pairs.ratios, 0), dtype=float))
    rest = trend_of(values / scale, min_effect)
    scales: list[float] = scale.tolist()
    starts = [start for start, _ in rest.levels]

    def level(point: int) -> float:
        return rest.levels[int(np.searchsorted(starts, point, side="right")) - 1][1]

    points = np.flatnonzero(stepped).tolist()
    changes = []
    for point in points:
        before = level(point - 1) * scales[point - 1]
        after = level(point - 1) * scales[point]
        changes.append(Change("step", point - 1, point, before, after, certain=True))
    unexplained = np.where(stepped, 0, pairs.ratios)
    for change in rest.changes:
        is_counted = change.kind == "step" and stepped[change.end]
        if is_counted or _is_caused_by_machine(change, unexplained, pairs):
            continue
        factor = scales[change.start]
        changes.append(replace(change, before=change.before * factor, after=change.after * factor))
    levels = [(start, level(start) * scales[start]) for start in sorted({*starts, *points})]
    return Trend(levels, rest.noise, sorted(changes, key=lambda change: change.end))


def _confirmed_steps(pairs: Pairs, min_effect: float) -> NDArray[np.bool_]:
    """A few pairs say little of their own error. In a long series, the scatter between runs estimates it too."""
    known = np.isfinite(pairs.ratios)
    counts, of_each_point = np.unique(pairs.counts, return_inverse=True)
    margin = -stdtrit(counts - 1, _ALPHA_OF_ONE_RUN / 2)[of_each_point] * pairs.errors
    if known.sum() >= RUNS_TO_KNOW_NOISE:
        errors = np.maximum(pairs.errors, robust_deviation(pairs.ratios[known]))
        margin = np.minimum(margin, THRESHOLD * errors)
    is_significant = np.abs(pairs.ratios) > margin
    is_large = np.abs(np.expm1(pairs.ratios)) >= min_effect
    return known & is_significant & is_large


def _is_caused_by_machine(change: Change, ratios: Values, pairs: Pairs) -> bool:
    """Whether pairs span every commit of the change, and do not add up to it."""
    span = slice(max(1, change.start + 1 - _MISPLACEMENT), change.end + 1 + _MISPLACEMENT)
    if not pairs.adjacent[span].all() or min(change.before, change.after) <= 0:
        return False
    claimed, seen = math.log(change.after / change.before), float(ratios[span].sum())
    error = math.sqrt(float(pairs.errors[span] @ pairs.errors[span]))
    return seen * math.copysign(1, claimed) < max(abs(claimed) / 2, _SUPPORT * error)
