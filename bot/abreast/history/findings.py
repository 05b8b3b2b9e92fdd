"""Regressions that deserve an issue, and which of them an issue already tells of."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from abreast.history.changes import Change
from abreast.history.series import History, Series
from abreast.schema.history import Claim

RECENT_RUNS = 100
"""Older changes get no issue, so that a long history does not open years of them at once."""

_SERIES_IN_A_CLAIM = 2000  # An issue holds 65,536 characters.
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
class Finding:
    """Regressions with one likely cause: steps at the same commits, or drifts over the same ones. Worst first."""

    regressions: list[Regression]

    def claim(self, history: History, earlier: Claim | None = None) -> Claim:
        worst = self.regressions[0]
        good, bad = (history.commits[position].id for position in worst.span())
        keys = [*(earlier.series if earlier else []), *(regression.key for regression in self.regressions)]
        kept = sorted(list(dict.fromkeys(keys))[:_SERIES_IN_A_CLAIM])
        return Claim(kind=worst.change.kind, good=good, bad=bad, certain=worst.change.certain, series=kept)


def _key(benchmark: str, metric: str) -> str:
    return hashlib.sha256(f"{benchmark}\0{metric}".encode()).hexdigest()[:8]


def standing_regressions(history: History) -> list[Regression]:
    """Recent changes for the worse that the series has not since made good, worst first."""
    found = []
    for series, change in history.changes():
        if series.is_worse(change) and len(series.positions) - change.end <= RECENT_RUNS and _stands(series, change):
            found.append(Regression(series, change))
    return sorted(found, key=lambda regression: -regression.change.magnitude)


def _stands(series: Series, change: Change) -> bool:
    """Whether later changes have left more than half of it. The latest figure would also show the machine's moods."""
    now = change.after
    for later in series.trend.changes:
        if later.end > change.end:
            now = now * later.after / later.before if later.before else later.after
    return (now - change.before) / (change.after - change.before) > 0.5


def sort_out(
    regressions: Iterable[Regression], claims: Sequence[Claim], history: History
) -> tuple[dict[int, Finding], list[Finding]]:
    """The finding that belongs to each claim, by its index, and the findings that no claim covers."""
    positions = {commit.id: position for position, commit in enumerate(history.commits)}
    groups: dict[int, list[Regression]] = {}
    known = list(claims)
    for regression in regressions:
        index = next((index for index, claim in enumerate(known) if _covers(claim, regression, positions)), len(known))
        if index == len(known):
            known.append(Finding([regression]).claim(history))
        groups.setdefault(index, []).append(regression)
    old = {index: Finding(group) for index, group in groups.items() if index < len(claims)}
    return old, [Finding(group) for index, group in groups.items() if index >= len(claims)]


def _covers(claim: Claim, regression: Regression, positions: Mapping[str, int]) -> bool:
    if claim.good not in positions or claim.bad not in positions:
        return False
    good, bad = positions[claim.good], positions[claim.bad]

    def overlaps(slack: int) -> bool:
        start, end = regression.span(slack)
        return start < bad and good < end

    # As runs arrive, a noisy change may be placed a little elsewhere, or turn out to be the start of a drift.
    series, kind = regression.series, regression.change.kind
    if any(_key(name, series.metric) in claim.series for name in (series.benchmark, *series.former_names)):
        return overlaps(0 if regression.change.certain and claim.certain else _SLACK_IN_ONE_SERIES)
    return claim.kind == kind and overlaps(regression.slack)
