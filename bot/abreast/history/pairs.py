"""Changes in a series whose runs also timed the commit before, abreast. That tells the code from the machine."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from abreast.history.changes import RUNS_TO_KNOW_NOISE, THRESHOLD, Change, Trend, Values, spread, trend_of

_RISK_OF_ONE_RUN = 1e-5
_SUPPORT = 2.0  # In standard errors.
_MISPLACEMENT = 2


@dataclass(frozen=True)
class Pairs:
    """For each point, what its run measured against its base. Where it had none, the ratio is NaN."""

    ratios: Values  # log(head ÷ base).
    errors: Values  # Their standard errors.
    counts: Values
    whole: NDArray[np.bool_]  # Whether the base is the point before, so that no commit lies outside the pair.


def trend_with_pairs(values: Values, pairs: Pairs, min_effect: float) -> Trend:
    """A step that its own run confirms counts at once. The rest is sought in the figures, less those steps."""
    stepped = _confirmed(pairs, min_effect)
    scale = np.exp(np.cumsum(np.where(stepped, pairs.ratios, 0), dtype=float))
    rest = trend_of(values / scale, min_effect)
    scales: list[float] = scale.tolist()
    starts = [start for start, _ in rest.levels]

    def level(point: int) -> float:
        return rest.levels[int(np.searchsorted(starts, point, side="right")) - 1][1]

    points = np.flatnonzero(stepped).tolist()
    steps = [
        Change("step", at - 1, at, level(at - 1) * scales[at - 1], level(at - 1) * scales[at], certain=True)
        for at in points
    ]
    unexplained = np.where(stepped, 0, pairs.ratios)
    others = [
        replace(change, before=change.before * scales[change.start], after=change.after * scales[change.start])
        for change in rest.changes
        if not (change.kind == "step" and stepped[change.end]) and not _is_the_machines(change, unexplained, pairs)
    ]
    levels = [(start, level(start) * scales[start]) for start in sorted({*starts, *points})]
    return Trend(levels, rest.noise, sorted([*steps, *others], key=lambda change: change.end))


def _confirmed(pairs: Pairs, min_effect: float) -> NDArray[np.bool_]:
    """A few pairs say little of their own error. Once the series shows how runs scatter, that stands in for it."""
    known = np.isfinite(pairs.ratios)
    reach = -stdtrit(pairs.counts - 1, _RISK_OF_ONE_RUN / 2) * pairs.errors
    if known.sum() >= RUNS_TO_KNOW_NOISE:
        reach = np.minimum(reach, THRESHOLD * np.maximum(pairs.errors, spread(pairs.ratios[known])))
    return known & (np.abs(pairs.ratios) > reach) & (np.abs(np.expm1(pairs.ratios)) >= min_effect)


def _is_the_machines(change: Change, ratios: Values, pairs: Pairs) -> bool:
    """Whether pairs span every commit of the change, and do not add up to it."""
    span = slice(max(1, change.start + 1 - _MISPLACEMENT), change.end + 1 + _MISPLACEMENT)
    if not pairs.whole[span].all() or min(change.before, change.after) <= 0:
        return False
    claimed, seen = math.log(change.after / change.before), float(ratios[span].sum())
    error = math.sqrt(float(pairs.errors[span] @ pairs.errors[span]))
    return seen * math.copysign(1, claimed) < max(abs(claimed) / 2, _SUPPORT * error)
