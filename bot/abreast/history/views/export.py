"""History as CSV or JSON, for other programs."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from abreast import terminal
from abreast.history.reader import Reader
from abreast.history.series import History
from abreast.report.escape import csv_cell

Row = dict[str, Any]

FIGURE_COLUMNS = ("commit", "date", "benchmark", "target", "hardware", "metric", "value", "unit", "count", "deviation")


def change_rows(history: History) -> Iterator[Row]:
    for series, change in history.changes():
        good, bad = series.positions[change.start], series.positions[change.end]
        yield {
            "benchmark": series.benchmark,
            "target": series.target,
            "hardware": series.hardware,
            "metric": series.metric,
            "unit": series.unit,
            "kind": change.kind,
            "verdict": series.verdict(change),
            "good": history.commits[good].id,
            "bad": history.commits[bad].id,
            "before": change.before,
            "after": change.after,
            "change": change.size,
            "cause": history.cause_of(series, change),
            "versions": history.versions.changed(series.target, series.hardware, good, bad),
        }


def figure_rows(reader: Reader) -> Iterator[Row]:
    """Every figure of every run, oldest commit first, in the unit that it was stored in."""
    for position, run in reader.runs():
        commit = reader.commits[position]
        for name, _, benchmark in reader.benchmarks(run):
            for metric, figure in reader.figures(benchmark).items():
                where = (commit.id, commit.date, name, run.target, run.machine.hardware)
                what = (metric, figure.value, figure.unit, figure.count, figure.deviation)
                yield dict(zip(FIGURE_COLUMNS, (*where, *what), strict=True))


def write_csv(rows: Iterable[Row], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(FIGURE_COLUMNS)
    for row in rows:
        writer.writerow([csv_cell(cell) if isinstance(cell, str) else cell for cell in row.values()])


def write_json(rows: Iterable[Row], out: TextIO) -> None:
    """A row at a time, because all of history may not fit in memory."""
    out.write('{"format": 1, "rows": [')
    separator = ""
    for row in rows:
        out.write(f"{separator}\n{terminal.inert_json(json.dumps(row))}")
        separator = ","
    out.write("\n]}\n")
