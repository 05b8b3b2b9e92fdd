"""History as it is analysed: one series for each benchmark, metric and hardware, in git's order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from abreast.history.changes import Change, Trend, Values, trend_of
from abreast.history.commits import Commit
from abreast.history.gaps import Gap, PassCount
from abreast.history.pairs import Pairs, trend_with_pairs
from abreast.history.versions import Versions
from abreast.schema.report import LATENCIES


@dataclass(frozen=True)
class Series:
    benchmark: str
    former_names: list[str]
    target: str
    is_imported: bool  # From another tool's files.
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
    new_inputs: Sequence[int] = ()  # The commits at which its inputs changed, so that it measures another thing.

    @cached_property
    def trend(self) -> Trend:
        if self.pairs:
            trend = trend_with_pairs(self.values, self.pairs, self.min_effect)
        else:
            trend = trend_of(self.values, self.min_effect, self.exact)
        return replace(trend, changes=[change for change in trend.changes if self._keeps_its_inputs(change)])

    def _keeps_its_inputs(self, change: Change) -> bool:
        return not any(self.positions[change.start] < at <= self.positions[change.end] for at in self.new_inputs)

    def is_worse(self, change: Change) -> bool:
        return (change.after > change.before) == (self.better == "lower")

    def verdict(self, change: Change) -> Literal["regressed", "improved"]:
        return "regressed" if self.is_worse(change) else "improved"


@dataclass(frozen=True)
class History:
    commits: list[Commit]  # Every commit since the oldest that has a run.
    measured: list[int]  # The positions of the commits that have a run.
    series: list[Series]
    gaps: list[Gap]  # Oldest first.
    pass_counts: Mapping[str, list[PassCount]]  # By target.
    causes: Mapping[tuple[str, str, int], str]  # By benchmark, hardware and commit.
    versions: Versions
    problems: list[str]

    @cached_property
    def failing(self) -> list[Gap]:
        """What fails now, each with the reasons for which it failed just before. Whole targets come first."""
        found = []
        for gaps in self._gaps_by_subject.values():
            end = None
            for gap in reversed(gaps):
                if gap.kind != "failed" or gap.until != end:
                    break
                found.append(gap)
                end = gap.since
        return sorted(found, key=lambda gap: (gap.benchmark, gap.target, gap.hardware, gap.since))

    def gaps_of(self, series: Series) -> list[Gap]:
        own = self._gaps_by_subject.get((series.benchmark, series.hardware), [])
        return own + self._gaps_by_subject.get(("", series.target), [])

    def open_gap(self, series: Series) -> Gap | None:
        """Why its last figure no longer holds."""
        return next((gap for gap in self.gaps_of(series) if gap.until is None), None)

    def is_mended(self, gap: Gap) -> bool:
        """Whether a pass ended it, and not another gap."""
        return gap.until is not None and all(other.since != gap.until for other in self._gaps_by_subject[gap.subject])

    def cause_of(self, series: Series, change: Change) -> str | None:
        if series.metric not in LATENCIES or change.kind != "step" or not series.is_worse(change):
            return None
        return self.causes.get((series.benchmark, series.hardware, int(series.positions[change.end])))

    @cached_property
    def _gaps_by_subject(self) -> dict[tuple[str, str], list[Gap]]:
        found = defaultdict(list)
        for gap in self.gaps:
            found[gap.subject].append(gap)
        return dict(found)

    def changes(self) -> list[tuple[Series, Change]]:
        """Newest first, then largest. A metric that only restates another adds none."""
        found = []
        for series in self.series:
            if not series.follows:
                found += [(series, change) for change in series.trend.changes]
        return sorted(found, key=_newest_then_largest)


def timings(series: Sequence[Series]) -> list[Series]:
    """Those that stand for a suite: its latencies, or all that restate no other if it has none."""
    latencies = [one for one in series if one.metric in LATENCIES]
    return latencies or [one for one in series if not one.follows]


def _newest_then_largest(found: tuple[Series, Change]) -> tuple[int, float]:
    series, change = found
    return -series.positions[change.end], -change.magnitude
