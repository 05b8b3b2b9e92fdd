"""History as it is analysed: one series for each benchmark, metric and hardware, in git's order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from abreast.history.changes import Change, Trend, Values, trend_of
from abreast.history.commits import Commit
from abreast.history.pairs import Pairs, trend_with_pairs
from abreast.schema.history import StoredFailure


@dataclass(frozen=True)
class Series:
    benchmark: str
    former_names: list[str]
    target: str
    metric: str
    hardware: str
    unit: str
    exact: bool
    better: Literal["lower", "higher"]
    min_effect: float
    follows: str | None
    positions: NDArray[np.intc]  # Of each point's commit in `History.commits`.
    values: Values  # The median of that commit's runs.
    pairs: Pairs | None

    @cached_property
    def trend(self) -> Trend:
        if self.pairs:
            return trend_with_pairs(self.values, self.pairs, self.min_effect)
        return trend_of(self.values, self.min_effect, self.exact)

    def is_worse(self, change: Change) -> bool:
        return (change.after > change.before) == (self.better == "lower")

    def verdict(self, change: Change) -> Literal["regressed", "improved"]:
        return "regressed" if self.is_worse(change) else "improved"


@dataclass(frozen=True)
class Failing:
    """A benchmark that failed unexpectedly in its newest run."""

    benchmark: str
    target: str
    since: int
    failure: StoredFailure


@dataclass(frozen=True)
class History:
    commits: list[Commit]  # Every commit since the oldest that has a run.
    measured: list[int]  # The positions of the commits that have a run.
    series: list[Series]
    failing: list[Failing]
    problems: list[str]

    def changes(self) -> list[tuple[Series, Change]]:
        """Newest first, then largest. A metric that only restates another adds none."""
        found = []
        for series in self.series:
            if not series.follows:
                found += [(series, change) for change in series.trend.changes]
        return sorted(found, key=_newest_then_largest)


def _newest_then_largest(found: tuple[Series, Change]) -> tuple[int, float]:
    series, change = found
    return -series.positions[change.end], -change.magnitude
