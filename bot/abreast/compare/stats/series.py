"""The rule for a base from history: is head where the series' next run could be? docs/reports.md explains it."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise

from abreast.compare.stats.paired import BIAS, Estimate
from abreast.compare.stats.spread import mean, student

ENOUGH_RUNS = 5
"""Fewer runs say too little about their noise."""

SHORT_THRESHOLD = 0.5
"""What counts as a change until there are enough runs."""

_RUNS_USED = 100
_STEP = 6  # In standard errors.


def predict(series: Sequence[float], head: float, alpha: float) -> tuple[float, Estimate]:
    """The series' present level, and head's change from it with Student's prediction interval."""
    logs = [math.log(value) for value in series[-_RUNS_USED:]]
    # Neighbours differ by noise alone except at a step, so the median of their differences ignores steps.
    rough = statistics.median(abs(b - a) for a, b in pairwise(logs)) / (0.6745 * math.sqrt(2))
    plateaus = _plateaus(logs, max(rough, BIAS))
    levels = [mean(plateau) for plateau in plateaus]
    freedom = max(len(logs) - len(plateaus), 1)
    residuals = []
    for runs, level in zip(plateaus, levels, strict=True):
        residuals += [run - level for run in runs]
    squares = math.fsum(residual**2 for residual in residuals)
    reach = student(freedom, alpha) * math.sqrt(squares / freedom * (1 + 1 / len(plateaus[-1]))) + BIAS

    # Head must differ from every level that the series may be at. One run at a new level is a step or a fluke, and a
    # step too small to be found shows in the latest runs.
    candidates = [levels[-1], mean(plateaus[-1][-ENOUGH_RUNS:])]
    if len(plateaus[-1]) == 1:
        candidates = levels[-2:]
    low, high = math.log(head) - max(candidates) - reach, math.log(head) - min(candidates) + reach
    level = math.exp(levels[-1])
    return level, Estimate(head / level - 1, (math.expm1(low), math.expm1(min(high, 700))))


def _plateaus(logs: list[float], noise: float) -> list[list[float]]:
    """The series, cut at each clear step."""
    count, sums = len(logs), list(accumulate(logs))

    def contrast(cut: int) -> float:
        before, after = sums[cut - 1] / cut, (sums[-1] - sums[cut - 1]) / (count - cut)
        return abs(after - before) / math.sqrt(1 / cut + 1 / (count - cut))

    cut = max(range(1, count), key=contrast, default=None)
    if cut is None or contrast(cut) < _STEP * noise:
        return [logs]
    return _plateaus(logs[:cut], noise) + _plateaus(logs[cut:], noise)
