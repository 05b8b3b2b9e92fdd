"""Steps and slow drift in one series. docs/history.md explains the method and gives its error rates."""

import math
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float64]

THRESHOLD = 5.0
"""How many standard errors two levels must be apart."""

RUNS_TO_CONFIRM = 5
"""A noisy level counts once this many runs have kept to it."""

RUNS_TO_KNOW_NOISE = 12

_OUTLIER = 2.5
_MOST_CARRIED = 0.5  # Noise that carried over wholly could pass for any drift.
_RAMP_KNOTS = 16
_RAMP_COST, _CUT_COST = 6.0, 12.0  # In variances of the noise: what fitting one more of each gains by chance.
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
    certain: bool = False  # Whether noise cannot have misplaced it.

    @property
    def size(self) -> float | None:
        """After ÷ before − 1. A change from zero has no percentage."""
        return (self.after - self.before) / abs(self.before) if self.before else None

    @property
    def magnitude(self) -> float:
        return math.inf if self.size is None else abs(self.size)


@dataclass(frozen=True)
class Trend:
    levels: list[tuple[int, float]]  # Each level's first point, and its value.
    noise: float  # The standard deviation from run to run, as a share of the level.
    changes: list[Change]


def trend_of(values: Values, min_effect: float, exact: bool = False) -> Trend:
    if exact:
        starts = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist()]
        levels = [(start, float(values[start])) for start in starts]
        steps = [Change("step", at - 1, at, old, new, certain=True) for (_, old), (at, new) in pairwise(levels)]
        return Trend(levels, 0.0, _that_matter(steps, min_effect))

    # Noise is proportional to the level, so a log evens it out. A series that reaches zero has no log.
    scaled = np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1)
    noise = _noise(scaled)
    calm = _without_outliers(scaled, noise)
    edges = _edges(calm, noise) if len(values) >= RUNS_TO_KNOW_NOISE else [0, len(values)]
    levels = [(start, float(np.median(values[start:end]))) for start, end in pairwise(edges)]
    moves, variance = [], _lasting_variance(calm, edges)
    for _, stairs in groupby(range(1, len(levels)), lambda index: levels[index][1] > levels[index - 1][1]):
        indexes = list(stairs)
        moves += _moves(values, calm, variance, edges[indexes[0] - 1 : indexes[-1] + 2])
    return Trend(levels, noise, _that_matter(moves, min_effect))


def _that_matter(moves: list[Change], min_effect: float) -> list[Change]:
    """A step of the minimum effect stands alone. Other moves that keep one direction add up to a drift."""
    changes: list[Change] = []
    for alone, run in groupby(moves, lambda move: move.kind == "step" and _reaches(move, min_effect)):
        if alone:
            changes += run
            continue
        for _, alike in groupby(run, lambda move: move.after > move.before):
            chain = list(alike)
            drift = Change("drift", chain[0].start, chain[-1].end, chain[0].before, chain[-1].after)
            if _reaches(drift, _DRIFT_EFFECTS * min_effect):
                changes.append(drift)
    return changes


def _reaches(change: Change, effect: float) -> bool:
    return change.after != change.before and change.magnitude >= effect


def _noise(series: Values) -> float:
    """From differences of neighbours, which a few steps or a drift hardly touch."""
    if len(series) < 3:
        return 0.0
    return max(spread(np.diff(series)) / math.sqrt(2), _QUIETEST)


def spread(differences: Values) -> float:
    """A standard deviation that the largest fifth do not move. A median would be zero on a coarse timer."""
    return float(np.quantile(np.abs(differences), 0.8)) / 1.2816


def _without_outliers(series: Values, noise: float) -> Values:
    """A running median keeps steps where they are, so clipping to it removes only spikes."""
    reach = RUNS_TO_CONFIRM - 1
    middle = np.sort(sliding_window_view(np.pad(series, reach, mode="reflect"), 2 * reach + 1))[:, reach]
    return np.clip(series, middle - _OUTLIER * noise, middle + _OUTLIER * noise)


def _edges(series: Values, noise: float) -> list[int]:
    """Where the levels begin and end: split wherever the means differ, keep the cuts that pay, and settle them."""
    sums = np.concatenate([[0.0], np.cumsum(series - series.mean())])
    cuts, spans = [], [(0, len(series))]
    while spans:
        first, last = spans.pop()
        score, cut = _best_cut_in_any_window(sums, first, last)
        if score > (THRESHOLD - 1) * noise:
            cuts.append(cut)
            spans += [(first, cut), (cut, last)]
    edges = _settled(sums, [0, *sorted(cuts), len(series)])
    return _settled(sums, _pruned(series, sums, edges))


def _settled(sums: Values, edges: list[int]) -> list[int]:
    for index in range(1, len(edges) - 1):
        edges[index] = _best_cut(sums, edges[index - 1], edges[index + 1])[1]
    return edges


def _pruned(series: Values, sums: Values, edges: list[int]) -> list[int]:
    """Drop the weakest cut until none is left, and keep the set that is likeliest after a charge for each cut.

    The likelihood lets each run's noise carry over to the next (AR(1)), so a machine that wanders shows no steps.
    """
    jumps, squares = np.diff(series), float(series.var()) * len(series)
    roughness, kept = float(jumps @ jumps), np.array(edges)
    best = (math.inf, kept)
    while True:
        counts = np.diff(kept)
        means = np.diff(sums[kept]) / counts
        steps = np.diff(means)
        residual = max(squares - float(counts @ means**2), len(series) * _QUIETEST**2)
        rough = roughness - float(steps @ (2 * jumps[kept[1:-1] - 1] - steps))
        carried = min(max(1 - rough / (2 * residual), 0), _MOST_CARRIED)
        fresh = residual * (1 - carried) ** 2 + carried * max(rough, 0)
        cost = len(series) * math.log(fresh) + THRESHOLD**2 * len(steps)
        best = min(best, (cost, kept), key=lambda choice: choice[0])
        if not len(steps):
            return list(best[1].tolist())
        kept = np.delete(kept, 1 + np.argmin(steps**2 / (1 / counts[1:] + 1 / counts[:-1])))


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


def _lasting_variance(series: Values, edges: list[int]) -> float:
    """The noise's variance as a mean of many runs feels it, which is more where it carries over from run to run."""
    rest = np.concatenate([series[start:end] - series[start:end].mean() for start, end in pairwise(edges)])
    squares = max(float(rest @ rest), _QUIETEST**2)
    carried = min(max(float(rest[1:] @ rest[:-1]) / squares, 0), _MOST_CARRIED)
    return squares / len(rest) * (1 + carried) / (1 - carried)


def _moves(values: Values, calm: Values, variance: float, edges: list[int]) -> list[Change]:
    """Levels that keep one direction are one drift if a ramp fits them as well. If not, the largest cut is apart."""
    first, *cuts, last = edges
    if not cuts:
        return []

    def level(start: int, end: int) -> float:
        return float(np.median(values[start:end]))

    parts = [calm[start:end] for start, end in pairwise(edges)]
    stairs = sum(float(part.var()) * len(part) for part in parts)
    misfit, start, end = _best_ramp(calm[first:last])
    if misfit + _RAMP_COST * variance < stairs + _CUT_COST * variance * (len(cuts) - 1):
        start, end, least = first + start, first + end, 2 * RUNS_TO_CONFIRM
        before, after = level(first, max(start + 1, first + least)), level(min(end, last - least), last)
        return [Change("drift", start, end, before, after)]
    if len(cuts) == 1:
        return [Change("step", cuts[0] - 1, cuts[0], level(first, cuts[0]), level(cuts[0], last))]
    at = 1 + int(np.abs(np.diff([part.mean() for part in parts])).argmax())
    pieces = edges[: at + 1], edges[at - 1 : at + 2], edges[at:]
    return [move for piece in pieces for move in _moves(values, calm, variance, piece)]


def _best_ramp(series: Values) -> tuple[float, int, int]:
    """The squared error of the best fit of flat, slope, flat; and where its slope starts and ends."""
    points, centred = np.arange(len(series), dtype=float), series - series.mean()

    def fit(start: int, end: int) -> tuple[float, int, int]:
        shape = np.clip(points, start, end)
        shape -= shape.mean()
        return float(centred @ centred - (shape @ centred) ** 2 / (shape @ shape)), start, end

    knots = np.linspace(0, len(series) - 1, _RAMP_KNOTS).astype(int).tolist()
    return min(fit(start, end) for start, end in combinations(knots, 2) if end - start > RUNS_TO_CONFIRM)
