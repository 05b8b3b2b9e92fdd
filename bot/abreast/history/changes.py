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
"""A noisy level counts once it has lasted this many runs."""

RUNS_TO_KNOW_NOISE = 12

_OUTLIER_DEVIATIONS = 2.5
_MAX_AUTOCORRELATION = 0.5  # Fully correlated noise could pass for any drift.
_RAMP_KNOTS = 16
_RAMP_COST, _CUT_COST = 6.0, 12.0  # In variances of the noise: what fitting one more of each gains by chance.
_DRIFT_EFFECTS = 1.5
_MIN_NOISE = 1e-6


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
        return _exact_trend(values, min_effect)

    scaled = _relative(values)
    noise = _noise(scaled)
    clipped = _without_outliers(scaled, noise)
    edges = [0, len(values)]
    if len(values) >= RUNS_TO_KNOW_NOISE:
        edges = _edges(clipped, noise)
    levels = [(start, float(np.median(values[start:end]))) for start, end in pairwise(edges)]
    variance = _long_run_variance(clipped, edges)

    def rises(index: int) -> bool:
        return levels[index][1] > levels[index - 1][1]

    moves = []
    for _, same_direction in groupby(range(1, len(levels)), rises):
        indexes = list(same_direction)
        moves += _moves(values, clipped, variance, edges[indexes[0] - 1 : indexes[-1] + 2])
    return Trend(levels, noise, _large_enough(moves, min_effect))


def _exact_trend(values: Values, min_effect: float) -> Trend:
    """With no noise, every difference between neighbours starts a level."""
    starts = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist()]
    levels = [(start, float(values[start])) for start in starts]
    steps = []
    for (_, before), (start, after) in pairwise(levels):
        steps.append(Change("step", start - 1, start, before, after, certain=True))
    return Trend(levels, 0.0, _large_enough(steps, min_effect))


def _relative(values: Values) -> Values:
    """Noise is proportional to the level, so a log evens it out. A series that reaches zero has no log."""
    if values.min() > 0:
        return np.log(values)
    scale = np.abs(values).mean() or 1
    return values / scale


def _large_enough(moves: list[Change], min_effect: float) -> list[Change]:
    """A step of the minimum effect stands alone. Other moves that keep one direction add up to a drift."""

    def is_large_step(move: Change) -> bool:
        return move.kind == "step" and _reaches(move, min_effect)

    changes: list[Change] = []
    for are_large_steps, group in groupby(moves, is_large_step):
        if are_large_steps:
            changes += group
            continue
        for _, same_direction in groupby(group, lambda move: move.after > move.before):
            chain = list(same_direction)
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
    return max(robust_deviation(np.diff(series)) / math.sqrt(2), _MIN_NOISE)


def robust_deviation(differences: Values) -> float:
    """A standard deviation that the largest fifth do not move. A median would be zero on a coarse timer."""
    return float(np.quantile(np.abs(differences), 0.8)) / 1.2816


def _without_outliers(series: Values, noise: float) -> Values:
    """A running median keeps steps where they are, so clipping to it removes only spikes."""
    radius = RUNS_TO_CONFIRM - 1
    middle = np.sort(sliding_window_view(np.pad(series, radius, mode="reflect"), 2 * radius + 1))[:, radius]
    return np.clip(series, middle - _OUTLIER_DEVIATIONS * noise, middle + _OUTLIER_DEVIATIONS * noise)


def _edges(series: Values, noise: float) -> list[int]:
    """Where the levels begin and end: cut wherever the means differ, drop the weak cuts, and refine the rest."""
    sums = np.concatenate([[0.0], np.cumsum(series - series.mean())])
    cuts, spans = [], [(0, len(series))]
    while spans:
        first, last = spans.pop()
        score, cut = _best_cut_in_any_window(sums, first, last)
        if score > (THRESHOLD - 1) * noise:
            cuts.append(cut)
            spans += [(first, cut), (cut, last)]
    edges = _refined(sums, [0, *sorted(cuts), len(series)])
    return _refined(sums, _pruned(series, sums, edges))


def _refined(sums: Values, edges: list[int]) -> list[int]:
    """Move each cut to the best place between its neighbours."""
    for index in range(1, len(edges) - 1):
        edges[index] = _best_cut(sums, edges[index - 1], edges[index + 1])[1]
    return edges


def _pruned(series: Values, sums: Values, edges: list[int]) -> list[int]:
    """Drop the weakest cut until none is left, and keep the set that is likeliest after a penalty for each cut.

    The likelihood lets each run's noise carry over to the next (AR(1)), so a machine that wanders shows no steps.
    """
    jumps, squares = np.diff(series), float(series.var()) * len(series)
    roughness, kept = float(jumps @ jumps), np.array(edges)
    best_cost, best_edges = math.inf, kept
    while True:
        counts = np.diff(kept)
        means = np.diff(sums[kept]) / counts
        steps = np.diff(means)
        residual = max(squares - float(counts @ means**2), len(series) * _MIN_NOISE**2)
        rough = roughness - float(steps @ (2 * jumps[kept[1:-1] - 1] - steps))
        correlation = min(max(1 - rough / (2 * residual), 0), _MAX_AUTOCORRELATION)
        innovations = residual * (1 - correlation) ** 2 + correlation * max(rough, 0)
        cost = len(series) * math.log(innovations) + THRESHOLD**2 * len(steps)
        if cost < best_cost:
            best_cost, best_edges = cost, kept
        if not len(steps):
            return list(best_edges.tolist())
        strengths = steps**2 / (1 / counts[1:] + 1 / counts[:-1])
        kept = np.delete(kept, 1 + np.argmin(strengths))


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


def _long_run_variance(series: Values, edges: list[int]) -> float:
    """The variance that applies to a mean of many runs. It is larger where the noise is autocorrelated."""
    residuals = np.concatenate([series[start:end] - series[start:end].mean() for start, end in pairwise(edges)])
    squares = max(float(residuals @ residuals), _MIN_NOISE**2)
    correlation = min(max(float(residuals[1:] @ residuals[:-1]) / squares, 0), _MAX_AUTOCORRELATION)
    return squares / len(residuals) * (1 + correlation) / (1 - correlation)


def _moves(values: Values, clipped: Values, variance: float, edges: list[int]) -> list[Change]:
    """Levels that keep one direction are one drift if a ramp fits them as well. If not, split at the largest cut."""
    first, *cuts, last = edges
    if not cuts:
        return []

    def level(start: int, end: int) -> float:
        return float(np.median(values[start:end]))

    parts = [clipped[start:end] for start, end in pairwise(edges)]
    steps_error = sum(float(part.var()) * len(part) for part in parts)
    ramp_error, start, end = _best_ramp(clipped[first:last])
    if ramp_error + _RAMP_COST * variance < steps_error + _CUT_COST * variance * (len(cuts) - 1):
        start, end = first + start, first + end
        min_runs = 2 * RUNS_TO_CONFIRM
        before = level(first, max(start + 1, first + min_runs))
        after = level(min(end, last - min_runs), last)
        return [Change("drift", start, end, before, after)]
    if len(cuts) == 1:
        return [Change("step", cuts[0] - 1, cuts[0], level(first, cuts[0]), level(cuts[0], last))]
    means = [part.mean() for part in parts]
    largest = 1 + int(np.abs(np.diff(means)).argmax())
    moves = []
    for piece in (edges[: largest + 1], edges[largest - 1 : largest + 2], edges[largest:]):
        moves += _moves(values, clipped, variance, piece)
    return moves


def _best_ramp(series: Values) -> tuple[float, int, int]:
    """The squared error of the best fit of flat, slope, flat; and where its slope starts and ends."""
    centred = series - series.mean()
    squares = float(centred @ centred)
    # A ramp is a sum of steps, one at each point of its slope. So running sums give each fit without a pass.
    tails = np.cumsum(centred[::-1])[::-1]
    tail_sums = np.cumsum(tails)

    def fit(start: int, end: int) -> tuple[float, int, int]:
        rise, flat = end - start, len(series) - 1 - end
        total = rise * (rise + 1) / 2 + rise * flat
        total_of_squares = rise * (rise + 1) * (2 * rise + 1) / 6 + rise**2 * flat
        overlap = float(tail_sums[end] - tail_sums[start])
        return squares - overlap**2 / (total_of_squares - total**2 / len(series)), start, end

    knots = np.linspace(0, len(series) - 1, _RAMP_KNOTS).astype(int).tolist()
    return min(fit(start, end) for start, end in combinations(knots, 2) if end - start > RUNS_TO_CONFIRM)
