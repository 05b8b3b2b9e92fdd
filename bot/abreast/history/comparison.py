"""Any two commits of history, side by side. The dashboard's compare.js does the same sums on the same snapshots."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abreast.compare.stats.paired import INTERVAL_ALPHA
from abreast.compare.stats.series import ENOUGH_RUNS
from abreast.compare.stats.spread import student
from abreast.history.gaps import Gap
from abreast.history.series import History, Series
from abreast.schema.units import factor

CRITICAL = 2.576
"""The standard errors that a 99% interval reaches to each side."""


class Snapshot(NamedTuple):
    """A series as of one commit, by its latest run at or before it."""

    value: float  # NaN before its first run, and where the benchmark fails or is retired.
    position: float  # That run's commit.
    chain: float  # The commit from which paired runs lead up to that run without a break.
    total: float  # The sum of all paired runs' log ratios so far.
    variance: float  # That sum's.
    inputs: float  # How often its inputs have changed.


@dataclass(frozen=True)
class Row:
    series: Series
    before: float
    after: float
    log_ratio: float
    error: float | None  # The standard error. It is unknown in a series of few runs.
    is_paired: bool
    lag: float  # How many commits lie between the two that were asked for and the two runs.

    @property
    def cost(self) -> float:
        """Above zero if it got worse."""
        return self.log_ratio if self.series.better == "lower" else -self.log_ratio


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]  # Worst first.
    cost: float  # The mean of the rows'.
    error: float | None
    began_failing: list[Gap]
    stopped_failing: list[Gap]


def snapshots(history: History, series: Series, positions: NDArray[np.intp]) -> NDArray[np.float64]:
    """A row for each position, with the fields of a Snapshot."""
    count = len(series.positions)
    linked, ratios, errors = np.zeros(count, bool), np.zeros(count), np.zeros(count)
    if pairs := series.pairs:
        linked, ratios, errors = pairs.adjacent, pairs.ratios, pairs.errors
    columns: list[ArrayLike] = [
        series.values,
        series.positions,
        np.maximum.accumulate(np.where(linked, 0, series.positions)),
        np.cumsum(np.where(linked, ratios, 0), dtype=float),
        np.cumsum(np.where(linked, errors, 0) ** 2, dtype=float),
        np.searchsorted(series.new_inputs, series.positions, side="right"),
    ]
    points = np.searchsorted(series.positions, positions, side="right") - 1
    table: NDArray[np.float64] = np.stack(columns, axis=1)[points]
    table[points < 0, 0] = np.nan
    for gap in history.gaps_of(series):
        until = math.inf if gap.until is None else gap.until
        table[(gap.since <= positions) & (positions < until), 0] = np.nan
    return table


def error_of_a_run(series: Series) -> float | None:
    """Its noise, widened for how few runs may have shown it."""
    if series.exact:
        return 0
    if len(series.values) < ENOUGH_RUNS:
        return None
    return series.trend.noise * student(len(series.values) / 2, INTERVAL_ALPHA) / CRITICAL


def compare(
    base: History, start: int, head: History, end: int, series: Sequence[Series], correlations: Mapping[str, float]
) -> Comparison:
    """`series` are head's. Base is another history only if the commits lie on different branches."""
    olds = defaultdict(list)
    for old in base.series:
        olds[old.benchmark, old.metric, old.hardware].append(old)
    nearest: dict[tuple[str, str], Row] = {}
    for new in series:
        for old in olds[new.benchmark, new.metric, new.hardware]:
            scale = factor(old.unit, new.unit) or math.nan
            before, after = _snapshot(base, old, start), _snapshot(head, new, end)
            row = _row(new, before._replace(value=before.value * scale), after, start + end, base is head)
            key = new.benchmark, new.metric
            if row and (key not in nearest or row.lag < nearest[key].lag):  # Of several machines, one counts.
                nearest[key] = row
    rows = sorted(nearest.values(), key=lambda row: -row.cost)
    failed_before, failed_after = _failures(base, start), _failures(head, end)
    retired = {gap.subject for gap in head.gaps if gap.kind != "failed" and gap.covers(end)}
    return Comparison(
        rows=rows,
        cost=sum(row.cost for row in rows) / max(len(rows), 1),
        error=_overall_error(rows, correlations),
        began_failing=[gap for key, gap in failed_after.items() if key not in failed_before],
        stopped_failing=[gap for key, gap in failed_before.items() if key not in failed_after and key not in retired],
    )


def _snapshot(history: History, series: Series, position: int) -> Snapshot:
    return Snapshot(*snapshots(history, series, np.array([position]))[0].tolist())


def _row(series: Series, before: Snapshot, after: Snapshot, asked: int, is_one_line: bool) -> Row | None:
    if not (before.value > 0 and after.value > 0) or (is_one_line and before.position == after.position):
        return None
    if before.inputs != after.inputs:
        return None
    lag = asked - before.position - after.position
    log_ratio, error = math.log(after.value / before.value), error_of_a_run(series)
    if error:
        error *= math.sqrt(2)
    if is_one_line and before.chain == after.chain:
        paired, paired_error = after.total - before.total, math.sqrt(abs(after.variance - before.variance))
        # Many pairs add up to a wide error. But where the figures disagree with them, the machine has changed.
        if (
            error is None
            or paired_error <= error
            or abs(paired - log_ratio) > CRITICAL * math.hypot(error, paired_error)
        ):
            return Row(series, before.value, after.value, paired, paired_error, True, lag)
    return Row(series, before.value, after.value, log_ratio, error, False, lag)


def _overall_error(rows: Sequence[Row], correlations: Mapping[str, float]) -> float | None:
    """A slow moment of a machine moves all of its figures together, so their errors do not average out."""
    errors: dict[str | None, list[float]] = defaultdict(list)
    for row in rows:
        if row.error is None:
            return None
        errors[None if row.is_paired else row.series.target].append(row.error)
    variance = 0.0
    for target, own in errors.items():
        shared = 0 if target is None else correlations.get(target, 1)
        variance += shared * sum(own) ** 2 + (1 - shared) * sum(error**2 for error in own)
    return math.sqrt(variance) / len(rows) if rows else None


def _failures(history: History, position: int) -> dict[tuple[str, str], Gap]:
    failed = [gap for gap in history.gaps if gap.kind == "failed" and gap.covers(position)]
    return {gap.subject: gap for gap in failed}
