"""Regressions that deserve an issue, and which of them an issue already covers."""

import glob
import hashlib
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from abreast.history.changes import Change
from abreast.history.series import History, Series
from abreast.schema.history import IssueClaim

RECENT_RUNS = 100
"""Older changes get no issue, so that a long history does not open years of them at once."""

_MAX_SERIES_IN_CLAIM = 2000  # An issue holds 65,536 characters.
_SLACK = 2
_SLACK_IN_ONE_SERIES = 8


@dataclass(frozen=True)
class Regression:
    series: Series
    change: Change

    @property
    def key(self) -> str:
        return _key(self.series.benchmark, self.series.metric)

    def span(self, slack: int = 0) -> tuple[int, int]:
        """The last commit before the change and the first after it, as positions, moved apart by `slack` runs."""
        positions = self.series.positions
        start, end = max(0, self.change.start - slack), min(len(positions) - 1, self.change.end + slack)
        return int(positions[start]), int(positions[end])

    @property
    def slack(self) -> int:
        """By how many runs noise may have misplaced it."""
        return 0 if self.change.certain else _SLACK


@dataclass(frozen=True)
class RegressionGroup:
    """Regressions with one likely cause: steps at the same commits, or drifts over the same ones. Worst first."""

    regressions: list[Regression]

    def claim(self, history: History, earlier: IssueClaim | None = None) -> IssueClaim:
        worst = self.regressions[0]
        good, bad = (history.commits[position].id for position in worst.span())
        keys = [regression.key for regression in self.regressions]
        if earlier:
            keys = earlier.series + keys
        kept = sorted(list(dict.fromkeys(keys))[:_MAX_SERIES_IN_CLAIM])
        return IssueClaim(kind=worst.change.kind, good=good, bad=bad, certain=worst.change.certain, series=kept)


def _key(benchmark: str, metric: str) -> str:
    return hashlib.sha256(f"{benchmark}\0{metric}".encode()).hexdigest()[:8]


def lasting_regressions(history: History) -> list[Regression]:
    """Recent changes for the worse that later changes have not undone, worst first."""
    found = []
    for series, change in history.changes():
        is_recent = len(series.positions) - change.end <= RECENT_RUNS
        gap = history.open_gap(series)
        is_retired = gap is not None and gap.kind == "retired"
        if series.is_worse(change) and is_recent and not is_retired and not mended_by(series, change):
            found.append(Regression(series, change))
    return sorted(found, key=lambda regression: -regression.change.magnitude)


def mended_by(series: Series, change: Change) -> Change | None:
    """The later change since which at most half of it is left. The latest figure would add the machine's noise."""
    now, mend = change.after, None
    for later in series.trend.changes:
        if later.end > change.end:
            now = now * later.after / later.before if later.before else later.after
            is_undone = (now - change.before) / (change.after - change.before) <= 0.5
            mend = (mend or later) if is_undone else None
    return mend


def confirmation(series: Series, good: str, bad: str) -> str:
    """The command that confirms a change. abreast cannot run another tool's benchmark again."""
    command = ["abreast", "bisect", "--good", good, "--bad", bad]
    if series.is_imported:
        command = ["abreast", "history", "compare", good, bad]
    command += ["--target", series.target, "--model", glob.escape(series.benchmark), "--metric", series.metric]
    return shlex.join(command)


def match_claims(
    regressions: Iterable[Regression], claims: Sequence[IssueClaim], history: History
) -> tuple[dict[int, RegressionGroup], list[RegressionGroup]]:
    """The group that each claim covers, by the claim's index, and the groups that no claim covers."""
    positions = {commit.id: position for position, commit in enumerate(history.commits)}
    groups: dict[int, RegressionGroup] = {}
    known = list(claims)  # Each new group adds its claim, so that later regressions can join it.
    for regression in regressions:
        index = _covering_claim(known, regression, positions)
        if index is None:
            index = len(known)
            known.append(RegressionGroup([regression]).claim(history))
        groups.setdefault(index, RegressionGroup([])).regressions.append(regression)
    covered = {index: group for index, group in groups.items() if index < len(claims)}
    uncovered = [group for index, group in groups.items() if index >= len(claims)]
    return covered, uncovered


def _covering_claim(claims: Sequence[IssueClaim], regression: Regression, positions: Mapping[str, int]) -> int | None:
    for index, claim in enumerate(claims):
        if _covers(claim, regression, positions):
            return index
    return None


def _covers(claim: IssueClaim, regression: Regression, positions: Mapping[str, int]) -> bool:
    if claim.good not in positions or claim.bad not in positions:
        return False
    good, bad = positions[claim.good], positions[claim.bad]

    def overlaps(slack: int) -> bool:
        start, end = regression.span(slack)
        return start < bad and good < end

    # As runs arrive, a noisy change may be placed a little elsewhere, or turn out to be the start of a drift.
    series, kind = regression.series, regression.change.kind
    if any(_key(name, series.metric) in claim.series for name in (series.benchmark, *series.former_names)):
        both_certain = regression.change.certain and claim.certain
        return overlaps(0 if both_certain else _SLACK_IN_ONE_SERIES)
    return claim.kind == kind and overlaps(regression.slack)
