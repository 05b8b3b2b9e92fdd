"""`abreast history compare`, as text or as JSON."""

import math
from typing import Any

from abreast.history.comparison import CRITICAL, Comparison, Row
from abreast.history.gaps import Gap
from abreast.history.views import listing
from abreast.report.numbers import count, quantity


def as_text(comparison: Comparison, start: str, end: str) -> str:
    rows = comparison.rows
    lines = [f"No benchmark has figures from two runs at {start[:7]} and {end[:7]}."]
    if rows:
        lines = [f"From {start[:7]} to {end[:7]}: {_overall(comparison)}, over {count(len(rows), 'benchmark')}.", ""]
        headings = ["Benchmark", "Metric", "Before", "After", "Change", "99% interval", "Share", "From"]
        lines.append(listing.table(headings, [_cells(row, len(rows)) for row in rows]))
    for title, gaps in (("Began failing", comparison.began_failing), ("Stopped failing", comparison.stopped_failing)):
        lines += [listing.one_line(f"{title}: {listing.subject_of(gap)}: {gap.failure.message}") for gap in gaps]
    return "\n".join(lines)


def as_data(comparison: Comparison, start: str, end: str) -> dict[str, Any]:
    return {
        "format": 1,
        "base": start,
        "head": end,
        "change": math.expm1(comparison.cost) if comparison.rows else None,
        "interval": _interval(comparison.cost, comparison.error),
        "rows": [_row_data(row, len(comparison.rows)) for row in comparison.rows],
        "began-failing": list(map(_gap_data, comparison.began_failing)),
        "stopped-failing": list(map(_gap_data, comparison.stopped_failing)),
    }


def _overall(comparison: Comparison) -> str:
    size, interval = math.expm1(comparison.cost), _interval(comparison.cost, comparison.error)
    if interval is None:
        return f"{size:+z.1%}, with too few runs for an interval"
    verdict = "no clear change"
    if interval[0] > 0 or interval[1] < 0:
        verdict = "worse" if size > 0 else "better"
    return f"{size:+z.1%} ({_span(interval)}), {verdict}"


def _interval(log_ratio: float, error: float | None) -> tuple[float, float] | None:
    if error is None:
        return None
    return math.expm1(log_ratio - CRITICAL * error), math.expm1(min(log_ratio + CRITICAL * error, 700))


def _span(interval: tuple[float, float] | None) -> str:
    return f"{interval[0]:+z.1%} to {interval[1]:+z.1%}" if interval else ""


def _cells(row: Row, rows: int) -> list[str]:
    series = row.series
    return [
        series.benchmark,
        series.metric,
        quantity(row.before, series.unit),
        quantity(row.after, series.unit),
        f"{math.expm1(row.log_ratio):+z.1%}",
        _span(_interval(row.log_ratio, row.error)),
        f"{math.expm1(row.cost / rows):+z.2%}",
        "paired runs" if row.is_paired else "figures",
    ]


def _row_data(row: Row, rows: int) -> dict[str, Any]:
    series = row.series
    return {
        "benchmark": series.benchmark,
        "target": series.target,
        "hardware": series.hardware,
        "metric": series.metric,
        "unit": series.unit,
        "before": row.before,
        "after": row.after,
        "change": math.expm1(row.log_ratio),
        "interval": _interval(row.log_ratio, row.error),
        "share": math.expm1(row.cost / rows),
        "paired": row.is_paired,
    }


def _gap_data(gap: Gap) -> dict[str, Any]:
    where = {"benchmark": gap.benchmark or None, "target": gap.target, "hardware": gap.hardware}
    return where | {"stage": gap.failure.stage, "message": gap.failure.message}
