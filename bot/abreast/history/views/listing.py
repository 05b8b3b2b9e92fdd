"""History as tables for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from abreast import terminal
from abreast.history.changes import Change
from abreast.history.gaps import Gap
from abreast.history.series import History, Series
from abreast.report.numbers import quantity


def series_table(history: History) -> str:
    rows = [
        [
            series.benchmark,
            series.metric,
            _latest(history, series),
            history.commits[series.positions[-1]].id[:7],
            str(len(series.values)),
            f"{series.trend.noise:.1%}" if series.trend.noise else "",
            series.hardware,
        ]
        for series in history.series
    ]
    lines = [table(["Benchmark", "Metric", "Latest", "At", "Commits", "Noise", "Hardware"], rows)]
    for gap in history.failing:
        when = f"has failed since {history.commits[gap.since].id[:7]}"
        if gap.until is not None:
            when = f"failed from {history.commits[gap.since].id[:7]} until {history.commits[gap.until].id[:7]}"
        lines.append(one_line(f"{subject_of(gap)} {when}: {gap.failure.message}"))
    return "\n".join(lines)


def _latest(history: History, series: Series) -> str:
    if gap := history.open_gap(series):
        return {"failed": "failing", "xfailed": "xfail", "retired": "retired"}[gap.kind]
    return quantity(float(series.values[-1]), series.unit)


def subject_of(gap: Gap) -> str:
    if not gap.benchmark:
        return f"The setup of {gap.target}"
    return f"{gap.benchmark} on {gap.hardware}" if gap.hardware else gap.benchmark


def points_table(history: History, series: Series, last: int) -> str:
    ends = {change.end: change for change in series.trend.changes}
    rows = []
    for point in range(len(series.values))[-last:]:
        commit = history.commits[series.positions[point]]
        change = describe(series, ends[point]) if point in ends else ""
        value = quantity(float(series.values[point]), series.unit)
        rows.append([commit.id[:7], commit.date, value, change, commit.subject[:60]])
    title = " · ".join(filter(None, [series.benchmark, series.metric, series.hardware]))
    return f"{one_line(title)}\n{table(['Commit', 'Date', 'Value', 'Change', 'Subject'], rows)}"


def changes_table(history: History) -> str:
    rows = []
    for series, change in history.changes():
        good, bad = series.positions[change.start], series.positions[change.end]
        where = history.commits[bad].id[:7]
        if bad - good != 1:
            where = f"{history.commits[good].id[:7]}..{where}"
        before, after = quantity(change.before, series.unit), quantity(change.after, series.unit)
        versions = history.versions.changed(series.target, series.hardware, good, bad)
        cause = " ".join([history.cause_of(series, change) or "", ", ".join(versions)])
        what = [series.benchmark, series.metric, describe(series, change)]
        rows.append([where, *what, before, after, series.hardware, cause])
    if not rows:
        return f"No step or drift in {len(history.series)} series."
    return table(["Commit", "Benchmark", "Metric", "Change", "Before", "After", "Hardware", "Cause"], rows)


def describe(series: Series, change: Change) -> str:
    if change.kind == "drift":
        return f"{size_of(change)} drift"
    return f"{size_of(change)} {series.verdict(change)}"


def size_of(change: Change) -> str:
    arrow = "↑" if change.after > change.before else "↓"
    if change.size is None:
        return f"{arrow} from 0"
    return f"{abs(change.size):.1%}{arrow}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that never wrap, so that each row is one line for grep."""
    cleaned = [list(map(one_line, row)) for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cleaned, strict=True)]
    lines = []
    for row in cleaned:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def one_line(text: str) -> str:
    return terminal.inert(" ".join(text.split()))
