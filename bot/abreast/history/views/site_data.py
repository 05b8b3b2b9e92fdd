"""What the dashboard's scripts read: an overview, a file for each chart, and snapshots to compare commits by."""

import base64
import hashlib
import json
import math
import secrets
from collections.abc import Iterator
from typing import Any

import numpy as np

from abreast.history import comparison
from abreast.history.changes import Change, Values
from abreast.history.findings import Regression, confirmation, mended_by
from abreast.history.gaps import Gap
from abreast.history.index import Index, indexes
from abreast.history.series import History, Series
from abreast.schema.report import LATENCIES

_SPARKLINE_RUNS = 60
_SPARKLINE_STEPS = "0123456789abcdefghijklmnopqrstuvwxyz"
_BLOCK = 64  # Commits in a file of snapshots.
_BLOCKS_AT_ONCE = 16
_PAST_MESSAGE = 200
_MOST_VERSIONS = 12


def data_files(history: History, title: str, repository_url: str | None) -> Iterator[tuple[str, object]]:
    """The overview comes last, so that a page that is opened meanwhile finds all that it names."""
    for series in history.series:
        yield _file_name(series), _chart(series)
    yield from _snapshots(history)
    by_target = indexes(history)
    for target, counts in history.pass_counts.items():
        index = by_target.get(target)
        points = {"positions": index.positions.tolist(), "values": _rounded(index.values)} if index else None
        yield _digest(target), {"index": points, "counts": counts}
    yield "overview", _overview(history, by_target) | {"title": title, "repository": repository_url}


def _digest(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def _file_name(series: Series) -> str:
    return _digest([series.benchmark, series.metric, series.hardware, series.unit])


def _overview(history: History, by_target: dict[str, Index]) -> dict[str, Any]:
    rows = {id(series): row for row, series in enumerate(history.series)}
    failing = {id(gap) for gap in history.failing}
    return {
        "version": secrets.token_hex(4),  # Keeps a browser from mixing the files of two builds.
        "commits": history.commits,
        "measured": len(history.measured),
        "newest": max(history.measured, default=None),
        "block": _BLOCK,
        "critical": comparison.CRITICAL,
        "latencies": LATENCIES,
        "targets": [_target(history, target, by_target.get(target)) for target in sorted(history.pass_counts)],
        "series": [_row(series) for series in history.series],
        "changes": [_change(history, *found) | {"series": rows[id(found[0])]} for found in history.changes()],
        "failures": [_gap(gap, None) for gap in history.failing],
        "gaps": [_gap(gap, _PAST_MESSAGE) for gap in history.gaps if id(gap) not in failing],
        "problems": history.problems[:20],
    }


def _target(history: History, name: str, index: Index | None) -> dict[str, Any]:
    _, passing, total = history.pass_counts[name][-1]
    target = {"name": name, "file": _digest(name), "passing": passing, "total": total, "correlation": 1}
    if index:
        target |= {"index": index.values[-1], "spark": _sparkline(index.values), "correlation": index.correlation}
    return target


def _gap(gap: Gap, message_length: int | None) -> dict[str, Any]:
    fields = {name: value for name, value in vars(gap).items() if name != "failure"}
    return fields | {"stage": gap.failure.stage, "message": gap.failure.message[:message_length]}


def _row(series: Series) -> dict[str, Any]:
    return {
        "benchmark": series.benchmark,
        "former": series.former_names,
        "target": series.target,
        "metric": series.metric,
        "hardware": series.hardware,
        "unit": series.unit,
        "better": series.better,
        "follows": series.follows,
        "latest": _rounded(series.values[-1:], series.exact)[0],
        "last": int(series.positions[-1]),
        "noise": round(series.trend.noise, 4),
        "error": comparison.error_of_a_run(series),
        "runs": len(series.values),
        "spark": _sparkline(series.values),
        "file": _file_name(series),
        "command": confirmation(series, "GOOD", "BAD"),
    }


def _sparkline(values: Values) -> str:
    """A letter for each run's height. The scale spans at least 20%, so that noise does not look like a change."""
    values = values[-_SPARKLINE_RUNS:]
    low, high = float(values.min()), float(values.max())
    span = max(high - low, 0.2 * abs(high)) or 1
    heights = ((values - (low + high) / 2) / span + 0.5) * (len(_SPARKLINE_STEPS) - 1)
    return "".join(_SPARKLINE_STEPS[round(height)] for height in heights.tolist())


def _level_line(series: Series) -> list[tuple[int, float]]:
    """The corners of the series' level. Within a drift, a slope takes the place of the steps."""
    levels = series.trend.levels
    ends = [start - 1 for start, _ in levels[1:]] + [len(series.values) - 1]
    corners = {}
    for (start, value), end in zip(levels, ends, strict=True):
        corners[start] = corners[end] = value
    for change in series.trend.changes:
        if change.kind == "drift" and not series.exact:
            corners = {point: value for point, value in corners.items() if not change.start < point < change.end}
            corners |= {change.start: change.before, change.end: change.after}
    return sorted(corners.items())


def _chart(series: Series) -> dict[str, Any]:
    positions, values = series.positions.astype("<i4"), series.values.astype("<f8")
    return {"positions": _packed(positions.tobytes()), "values": _packed(values.tobytes()), "line": _level_line(series)}


def _packed(array: bytes) -> str:
    """Writing millions of numbers as text would take much of a build."""
    return base64.b64encode(array).decode()


def _change(history: History, series: Series, change: Change) -> dict[str, Any]:
    before, after = _rounded(np.array([change.before, change.after]), series.exact)
    regression, is_worse = Regression(series, change), series.is_worse(change)
    good, bad = regression.span()
    mend = mended_by(series, change) if is_worse else None
    facts = {
        "kind": change.kind,
        "good": good,
        "bad": bad,
        "before": before,
        "after": after,
        "size": None if change.size is None else round(change.size, 4),
        "worse": is_worse,
        "span": regression.span(regression.slack),
    }
    further = {
        "mended": mend and int(series.positions[mend.end]),
        "cause": history.cause_of(series, change),
        "versions": history.versions.changed(series.target, series.hardware, good, bad)[:_MOST_VERSIONS],
    }
    return facts | {key: value for key, value in further.items() if value}


def _snapshots(history: History) -> Iterator[tuple[str, object]]:
    """For each block of commits: the series that have figures there, and a float32 array of their snapshots."""
    stride = _BLOCK * _BLOCKS_AT_ONCE
    for first in range(0, len(history.commits), stride):
        positions = np.arange(first, first + stride)
        with np.errstate(over="ignore"):
            tables = [comparison.snapshots(history, series, positions).astype("<f4") for series in history.series]
        for start in range(0, min(stride, len(history.commits) - first), _BLOCK):
            blocks = {row: table[start : start + _BLOCK] for row, table in enumerate(tables)}
            kept = {row: block.tobytes() for row, block in blocks.items() if not np.isnan(block[:, 0]).all()}
            content = _packed(b"".join(kept.values()))
            yield f"at-{(first + start) // _BLOCK}", {"series": list(kept), "snapshots": content}


def _rounded(values: Values, exact: bool = False) -> list[float]:
    """Five digits of the smallest value are more than a chart shows, and a third of the bytes."""
    smallest = float(np.abs(values).min())
    if not exact and smallest >= 1e-15:
        values = np.round(values, 4 - math.floor(math.log10(smallest)))
    return list(values.tolist())
