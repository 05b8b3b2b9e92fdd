"""History as tables for a terminal, and as CSV or JSON for other programs."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from rich.cells import cell_len

from abreast import terminal
from abreast.history.changes import Change
from abreast.history.series import History, Reader, Series
from abreast.report.escape import csv_cell
from abreast.report.numbers import quantity

Row = dict[str, Any]

FIGURE_COLUMNS = ("commit", "date", "benchmark", "target", "hardware", "metric", "value", "unit", "count", "deviation")


def series_table(history: History) -> str:
    rows = [
        [
            series.benchmark,
            series.metric,
            quantity(float(series.values[-1]), series.unit),
            history.commits[series.positions[-1]].id[:7],
            str(len(series.values)),
            f"{series.trend.noise:.1%}" if series.trend.noise else "",
            series.hardware,
        ]
        for series in history.series
    ]
    failing = [
        f"{one.benchmark} has failed since {history.commits[one.since].id[:7]}: {one.failure.message}"
        for one in history.failing
    ]
    table = _table(["Benchmark", "Metric", "Latest", "At", "Commits", "Noise", "Hardware"], rows)
    return "\n".join([table, *map(_one_line, failing)])


def points_table(history: History, series: Series, last: int) -> str:
    ends = {change.end: change for change in series.trend.changes}
    rows = []
    for point in range(len(series.values))[-last:]:
        commit = history.commits[series.positions[point]]
        change = describe(series, ends[point]) if point in ends else ""
        value = quantity(float(series.values[point]), series.unit)
        rows.append([commit.id[:7], commit.date, value, change, commit.subject[:60]])
    title = " · ".join(filter(None, [series.benchmark, series.metric, series.hardware]))
    return f"{_one_line(title)}\n{_table(['Commit', 'Date', 'Value', 'Change', 'Subject'], rows)}"


def changes_table(history: History) -> str:
    rows = []
    for series, change in history.changes():
        good, bad = (int(series.positions[point]) for point in (change.start, change.end))
        ids = history.commits[good].id[:7], history.commits[bad].id[:7]
        levels = [quantity(level, series.unit) for level in (change.before, change.after)]
        where = ids[1] if bad - good == 1 else "..".join(ids)
        rows.append([where, series.benchmark, series.metric, describe(series, change), *levels, series.hardware])
    if not rows:
        return f"No step or drift in {len(history.series)} series."
    return _table(["Commit", "Benchmark", "Metric", "Change", "Before", "After", "Hardware"], rows)


def describe(series: Series, change: Change) -> str:
    word = "drift" if change.kind == "drift" else "regressed" if series.is_worse(change) else "improved"
    return f"{size_of(change)} {word}"


def size_of(change: Change) -> str:
    arrow = "↑" if change.after > change.before else "↓"
    return f"{arrow} from 0" if change.size is None else f"{abs(change.size):.1%}{arrow}"


def change_rows(history: History) -> Iterator[Row]:
    for series, change in history.changes():
        yield {
            "benchmark": series.benchmark,
            "target": series.target,
            "hardware": series.hardware,
            "metric": series.metric,
            "unit": series.unit,
            "kind": change.kind,
            "verdict": "regressed" if series.is_worse(change) else "improved",
            "good": history.commits[series.positions[change.start]].id,
            "bad": history.commits[series.positions[change.end]].id,
            "before": change.before,
            "after": change.after,
            "change": change.size,
        }


def figure_rows(reader: Reader) -> Iterator[Row]:
    """Every figure of every run, oldest commit first, in the unit that it was stored in."""
    for position, run, entries in reader.entries():
        commit = reader.commits[position]
        for name, _, entry in entries:
            for metric, figure in reader.figures(entry).items():
                where = (commit.id, commit.date, name, run.target, run.machine.hardware)
                what = (metric, figure.value, figure.unit, figure.count, figure.deviation)
                yield dict(zip(FIGURE_COLUMNS, (*where, *what), strict=True))


def write_csv(rows: Iterable[Row], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(FIGURE_COLUMNS)
    writer.writerows([csv_cell(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows)


def write_json(rows: Iterable[Row], out: TextIO) -> None:
    """A row at a time, because all of history may not fit in memory."""
    out.write('{"format": 1, "rows": [')
    for index, row in enumerate(rows):
        out.write(f"{',' if index else ''}\n{json.dumps(row)}")
    out.write("\n]}\n")


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain columns that never wrap, so that each row is one line for grep."""
    lines = [[_one_line(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)] for line in lines
    )
    return "\n".join("  ".join(line).rstrip() for line in padded)


def _one_line(text: str) -> str:
    return terminal.inert(" ".join(text.split()))
