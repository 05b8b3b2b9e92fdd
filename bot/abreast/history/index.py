"""A target's index: how its whole suite has moved, whichever benchmarks came and went."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abreast.history.changes import RUNS_TO_KNOW_NOISE, Values, robust_deviation
from abreast.history.series import History, Series, timings

_FIRST = 100


class Index(NamedTuple):
    positions: NDArray[np.intp]
    values: Values  # Lower is better.
    correlation: float  # Between the noises of its series.


def indexes(history: History) -> dict[str, Index]:
    by_target = defaultdict(list)
    for series in history.series:
        if series.values.min() > 0:
            by_target[series.target].append(series)
    found = {target: timings(series) for target, series in by_target.items()}
    return {target: _index(series, len(history.commits)) for target, series in found.items() if series}


def _index(suite: Sequence[Series], commits: int) -> Index:
    """From one commit to the next, it moves by the geometric mean of the series that span both."""
    moves, spanning, measured = np.zeros(commits), np.zeros(commits), np.zeros(commits, bool)
    for series in suite:
        steps = np.diff(np.log(series.values))
        steps[np.isin(series.positions[1:], series.new_inputs)] = 0
        moves[series.positions[1:]] += steps if series.better == "lower" else -steps
        spanning[series.positions[0] + 1 : series.positions[-1] + 1] += 1
        measured[series.positions] = True
    logs = np.cumsum(moves / np.maximum(spanning, 1))[measured]
    positions = np.flatnonzero(measured)
    middle = positions[len(positions) // 2]
    noises = np.array([series.trend.noise for series in suite if series.positions[0] <= middle <= series.positions[-1]])
    return Index(positions, _FIRST * np.exp(logs), _correlation(logs, noises))


def _correlation(logs: Values, noises: Values) -> float:
    """The index is as noisy as its series if they move together, and far steadier if they do not."""
    apart, together = float(noises @ noises), float(noises.sum()) ** 2
    if len(logs) < RUNS_TO_KNOW_NOISE or together <= apart:
        return 1
    seen = (robust_deviation(np.diff(logs)) * len(noises)) ** 2 / 2
    return min(max((seen - apart) / (together - apart), 0), 1)
