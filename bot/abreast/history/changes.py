"""Steps and slow drift in one series. docs/history.md explains the method and gives its error rates."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

Values = NDArray[np.float64]

THRESHOLD = 5.0
"""How many standard errors two levels must be apart."""

RUNS_TO_CONFIRM = 4
"""A noisy level counts once this many runs have kept to it."""

_RUNS_TO_KNOW_NOISE = 12
_OUTLIER = 2.5
_RAMP_EVIDENCE = 8.0
_DRIFT_EFFECTS = 1.5
_QUIETEST = 1e-6


@dataclass(frozen=True)
class Change:
    """From the point `start`, the last at the old level, to the point `end`, the first at the new one."""

    kind: Literal["step", "drift"]
    start: int
    end: int
    before: float
    after: float

    @property
    def size(self) -> float | None:
        """After ÷ before − 1. A change from zero has no percentage."""
        return (self.after - self.before) / abs(self.before) if self.before else None


@dataclass(frozen=True)
class Trend:
    levels: list[tuple[int, float]]  # Each level's first point, and its value.
    noise: float  # The standard deviation from run to run, as a share of the level.
    changes: list[Change]


@dataclass(frozen=True)
class _Move:
    """A change of level that may be too small or too slow to be a step."""

    change: Change
    abrupt: bool


def trend_of(values: Values, min_effect: float, exact: bool = False) -> Trend:
    if exact:
        starts = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist()]
        levels = [(start, float(values[start])) for start in starts]
        moves = [_Move(Change("step", at - 1, at, old, new), True) for (_, old), (at, new) in pairwise(levels)]
        return Trend(levels, 0.0, _changes(moves, min_effect))

    # Noise is proportional to the level, so a log evens it out. A series that reaches zero has no log.
    scaled = np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1)
    noise = _noise(scaled)
    calm = _without_outliers(scaled, noise)
    cuts = _cuts(calm, noise) if len(values) >= _RUNS_TO_KNOW_NOISE else []
    edges = [0, *cuts, len(values)]
    levels = [(start, float(np.median(values[start:end]))) for start, end in pairwise(edges)]
    moves = []
    for index, cut in enumerate(cuts):
        first, last = edges[index], edges[index + 2]
        reach = _ramp_reach(calm[first:last], cut - first, noise)
        start, end = max(first, cut - 1 - reach), min(last - 1, cut + reach)
        moves.append(_Move(Change("step", start, end, levels[index][1], levels[index + 1][1]), reach == 0))
    return Trend(levels, noise, _changes(moves, min_effect))


def _changes(moves: list[_Move], min_effect: float) -> list[Change]:
    """An abrupt move of the minimum effect is a step. Other moves that keep one direction add up to a drift."""

    def is_step(move: _Move) -> bool:
        return move.abrupt and _reaches(move.change, min_effect)

    changes: list[Change] = []
    for steps, run in groupby(moves, is_step):
        parts = [move.change for move in run]
        if steps:
            changes += parts
            continue
        for _, alike in groupby(parts, lambda part: part.after > part.before):
            chain = list(alike)
            drift = Change("drift", chain[0].start, chain[-1].end, chain[0].before, chain[-1].after)
            if _reaches(drift, _DRIFT_EFFECTS * min_effect):
                changes.append(drift)
    return changes


def _reaches(change: Change, effect: float) -> bool:
    return change.after != change.before and (change.size is None or abs(change.size) >= effect)


def _noise(series: Values) -> float:
    """From differences of neighbours, which a few steps or a drift hardly touch."""
    if len(series) < 3:
        return 0.0
    return max(_spread(np.diff(series)) / math.sqrt(2), _QUIETEST)


def _spread(differences: Values) -> float:
    """A standard deviation that the largest fifth do not move. A median would be zero on a coarse timer."""
    return float(np.quantile(np.abs(differences), 0.8)) / 1.2816


def _without_outliers(series: Values, noise: float) -> Values:
    """A running median keeps steps where they are, so clipping to it removes only spikes."""
    middle = median_filter(series, size=2 * RUNS_TO_CONFIRM - 1, mode="mirror")
    return np.clip(series, middle - _OUTLIER * noise, middle + _OUTLIER * noise)


def _cuts(series: Values, noise: float) -> list[int]:
    """Split where the means differ most, then settle each cut between its neighbours and drop those that fade."""
    sums = np.concatenate([[0.0], np.cumsum(series - series.mean())])
    bar = THRESHOLD * noise
    cuts, spans = [], [(0, len(series))]
    while spans:
        first, last = spans.pop()
        score, cut = _best_cut_in_any_window(sums, first, last)
        if score > bar:
            cuts.append(cut)
            spans += [(first, cut), (cut, last)]
    edges = [0, *sorted(cuts), len(series)]
    index = 1
    while index < len(edges) - 1:
        score, edges[index] = _best_cut(sums, edges[index - 1], edges[index + 1])
        if score > bar:
            index += 1
        else:
            del edges[index]
            index = max(1, index - 1)
    return edges[1:-1]


def _best_cut(sums: Values, first: int, last: int) -> tuple[float, int]:
    """The cut with the largest difference of means, scaled so that its standard error is the noise."""
    count = last - first
    if count < 2 * RUNS_TO_CONFIRM:
        return 0.0, first
    left = np.arange(RUNS_TO_CONFIRM, count - RUNS_TO_CONFIRM + 1)
    excess = sums[first + left] - sums[first] - left * ((sums[last] - sums[first]) / count)
    scores = np.abs(excess) * np.sqrt(count / (left * (count - left)))
    best = int(scores.argmax())
    return float(scores[best]), first + int(left[best])


def _best_cut_in_any_window(sums: Values, first: int, last: int) -> tuple[float, int]:
    """A regression that was soon reverted barely moves the means of a long span, so short windows are tried too."""
    best = _best_cut(sums, first, last)
    span, width = sums[first : last + 1], 2 * RUNS_TO_CONFIRM
    while 2 * width < last - first:
        scores = np.abs(span[2 * width :] - 2 * span[width:-width] + span[: -2 * width]) / math.sqrt(2 * width)
        best = max(best, (float(scores.max()), first + width + int(scores.argmax())))
        width *= 2
    return best


def _ramp_reach(series: Values, cut: int, noise: float) -> int:
    """How far a ramp reaches on each side of the cut, if one fits clearly better than a step; else 0."""
    offsets = np.arange(len(series)) - cut + 0.5
    centred = series - series.mean()

    def explained(reach: int) -> float:
        shape = np.clip(offsets, -reach - 0.5, reach + 0.5)
        shape -= shape.mean()
        return float((shape @ centred) ** 2 / (shape @ shape))

    reaches = [RUNS_TO_CONFIRM << power for power in range(max(1, (len(series) // RUNS_TO_CONFIRM).bit_length()))]
    best = max(reaches, key=explained)
    return best if explained(best) - explained(0) > _RAMP_EVIDENCE * noise**2 else 0
