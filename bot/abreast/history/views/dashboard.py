"""The static site. Its data are scripts, not JSON, because a page opened from disk may not fetch."""

import hashlib
import json
import math
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from abreast.history.changes import Change, Values
from abreast.history.series import Failing, History, Series
from abreast.report.charts import plotly_script
from abreast.schema.errors import InputError
from abreast.schema.files import write_atomic

_ASSETS = Path(__file__).with_name("site")
_MARKER_FILE = ".abreast-dashboard"
_CHANGES_ON_FIRST_PAGE = 500
_SPARKLINE_RUNS = 60
_SPARKLINE_STEPS = "0123456789abcdefghijklmnopqrstuvwxyz"


def write_site(history: History, out: Path, title: str, repository_url: str | None) -> None:
    if not _may_overwrite(out):
        raise InputError(f"{out}: it holds files that are not a dashboard's. Give a new or an empty folder.")
    write_atomic(out / _MARKER_FILE, "")
    written = {_write_data(out, _file_name(series), _chart(series)) for series in history.series}
    written.add(_write_data(out, "commits", _commits(history)))
    written.add(_write_data(out, "overview", _overview(history) | {"title": title, "repository": repository_url}))
    for asset in [plotly_script(), *_ASSETS.iterdir()]:
        write_atomic(out / asset.name, asset.read_bytes())
    for stale in set((out / "data").glob("*.js")) - written:
        stale.unlink()


def _may_overwrite(out: Path) -> bool:
    if not out.is_dir():
        return not out.is_file()
    is_empty = not any(out.iterdir())
    return is_empty or (out / _MARKER_FILE).exists()


def _write_data(out: Path, name: str, content: object) -> Path:
    path = out / "data" / f"{name}.js"
    data = json.dumps(content, separators=(",", ":"))
    write_atomic(path, f'receive("{name}",{data});\n')
    return path


def _file_name(series: Series) -> str:
    identity = json.dumps([series.benchmark, series.metric, series.hardware, series.unit])
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _overview(history: History) -> dict[str, Any]:
    rows = {id(series): row for row, series in enumerate(history.series)}
    recent: list[dict[str, Any]] = []
    for series, change in history.changes()[:_CHANGES_ON_FIRST_PAGE]:
        spark = _sparkline(_around(series, change))
        recent.append(_change(series, change) | {"series": rows[id(series)], "spark": spark})
    failures = [_failure(failing) for failing in history.failing]
    hardware = sorted({series.hardware for series in history.series})
    newest = history.measured[-1] if history.measured else None
    mentioned = set(history.measured[-1:])
    mentioned.update(failing.since for failing in history.failing)
    for row in recent:
        mentioned.update([row["good"], row["bad"]])
    return {
        "version": secrets.token_hex(4),  # Keeps a browser from mixing the files of two builds.
        "measured": len(history.measured),
        "newest": newest,
        "commits": {position: history.commits[position] for position in mentioned},
        "hardware": hardware,
        "series": [_row(series, hardware.index(series.hardware)) for series in history.series],
        "changes": recent,
        "failures": failures,
        "problems": history.problems[:20],
    }


def _failure(failing: Failing) -> dict[str, Any]:
    where = {"benchmark": failing.benchmark, "target": failing.target, "since": failing.since}
    return where | failing.failure.model_dump()


def _commits(history: History) -> dict[int, tuple[str, str, str]]:
    return {position: history.commits[position] for position in history.measured}


def _row(series: Series, hardware: int) -> dict[str, Any]:
    return {
        "benchmark": series.benchmark,
        "former": series.former_names,
        "target": series.target,
        "metric": series.metric,
        "hardware": hardware,
        "unit": series.unit,
        "better": series.better,
        "latest": _rounded(series.values[-1:], series.exact)[0],
        "last": int(series.positions[-1]),
        "noise": round(series.trend.noise, 4),
        "runs": len(series.values),
        "spark": _sparkline(series.values[-_SPARKLINE_RUNS:]),
        "file": _file_name(series),
    }


def _sparkline(values: Values) -> str:
    """A letter for each run's height. The scale spans at least 20%, so that noise does not look like a change."""
    low, high = float(values.min()), float(values.max())
    span = max(high - low, 0.2 * abs(high)) or 1
    heights = ((values - (low + high) / 2) / span + 0.5) * (len(_SPARKLINE_STEPS) - 1)
    return "".join(_SPARKLINE_STEPS[round(height)] for height in heights.tolist())


def _around(series: Series, change: Change) -> Values:
    radius = _SPARKLINE_RUNS // 2
    values = series.values[max(0, change.start + 1 - radius) : change.end + radius]
    return values[:: math.ceil(len(values) / _SPARKLINE_RUNS)]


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
    return {
        "positions": series.positions.tolist(),
        "values": _rounded(series.values, series.exact),
        "line": _level_line(series),
        "changes": [_change(series, change) for change in series.trend.changes],
    }


def _change(series: Series, change: Change) -> dict[str, Any]:
    before, after = _rounded(np.array([change.before, change.after]), series.exact)
    return {
        "kind": change.kind,
        "good": int(series.positions[change.start]),
        "bad": int(series.positions[change.end]),
        "before": before,
        "after": after,
        "size": None if change.size is None else round(change.size, 4),
        "worse": series.is_worse(change),
    }


def _rounded(values: Values, exact: bool) -> list[float]:
    """Five digits of the smallest value are more than a chart shows, and a third of the bytes."""
    smallest = float(np.abs(values).min())
    if not exact and smallest >= 1e-15:
        values = np.round(values, 4 - math.floor(math.log10(smallest)))
    return list(values.tolist())
