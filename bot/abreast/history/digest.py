"""The weekly digest: which regressions and failures are new, still open, or mended."""

from datetime import date

from abreast.history.findings import Regression, lasting_regressions, mended_by
from abreast.history.gaps import Gap
from abreast.history.series import History
from abreast.history.views.listing import size_of, subject_of
from abreast.report.escape import markdown
from abreast.report.table import clip

_MOST_LINES = 30
_LINE_LENGTH = 400


def digest(history: History, since: date) -> str:
    """Markdown. A change counts as of its commit's date."""

    def is_recent(position: int) -> bool:
        return history.commits[position].date >= since.isoformat()

    new: list[str] = []
    older: list[str] = []
    mended: list[str] = []
    for gap in history.gaps:
        if gap.kind != "failed":
            continue
        if gap.until is None:
            (new if is_recent(gap.since) else older).append(_failure(gap, history))
        elif is_recent(gap.until) and history.is_mended(gap):
            mended.append(f"{_failure(gap, history)}, until {history.commits[gap.until].id[:7]}")
    for regression in lasting_regressions(history):
        (new if is_recent(regression.span()[1]) else older).append(_regression(regression, history))
    for series, change in history.changes():
        mend = mended_by(series, change) if series.is_worse(change) else None
        if mend and is_recent(position := series.positions[mend.end]):
            what = _regression(Regression(series, change), history)
            mended.append(f"{what}, until {history.commits[position].id[:7]}")
    sections = [_section("New", new), _section("Still open", older), _section("Mended", mended)]
    return "\n\n".join([f"## Regressions since {since}", *sections])


def _failure(gap: Gap, history: History) -> str:
    return f"{subject_of(gap)} failed from {history.commits[gap.since].id[:7]}"


def _regression(regression: Regression, history: History) -> str:
    series, commit = regression.series, history.commits[regression.span()[1]]
    return f"{series.benchmark} {series.metric} {size_of(regression.change)} at {commit.id[:7]}"


def _section(title: str, lines: list[str]) -> str:
    shown = [f"- {markdown(clip(line, _LINE_LENGTH), in_table=False)}" for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"- And {len(lines) - _MOST_LINES} more.")
    return "\n".join([f"### {title} ({len(lines)})", "", *shown]).strip()
