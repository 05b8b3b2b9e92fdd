"""The custom JSON of github-action-benchmark: a list of names, units and values."""

import re
from collections import defaultdict
from typing import Any

from abreast.formats.foreign import (
    Figure,
    Foreign,
    direction_notes,
    is_dispersion,
    measured,
    metric,
    metric_name,
    results,
)
from abreast.schema.records import Rows, parse
from abreast.schema.results import Metric, Results
from abreast.schema.units import Better, factor

NAME = "github-action-benchmark's custom JSON"

_RANGE = re.compile(r"(?:±|\+/?-|stddev:?)? ?((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) ?(\S*)")


class _Entry(Foreign):
    name: str
    unit: str = ""
    value: Figure
    range: str | float | None = None


class _File(Foreign):
    entries: Rows[_Entry]


def recognises(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(row, dict) and {"name", "value"} & row.keys() for row in data[:1])


def read(data: Any, origin: object, better: Better | None) -> Results:
    entries = [entry for entry in parse(_File, {"entries": data}, origin).entries if not is_dispersion(entry.name)]
    # One name may come with several units, as Go's do, and again with the same one for each repetition.
    groups: dict[str, dict[str, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        groups[entry.name]["ms" if factor(entry.unit, "ms") else entry.unit].append(entry)
    outcomes = {}
    for name, units in groups.items():
        kinds = [metric_name(unit) for unit in units]
        keys = [kind if kinds.count(kind) == 1 else f"{kind} ({unit})" for kind, unit in zip(kinds, units, strict=True)]
        outcomes[name] = measured(
            {key: _metric(own, unit, better) for key, (unit, own) in zip(keys, units.items(), strict=True)}
        )
    notes = direction_notes([entry.unit for entry in entries], better)
    if unread := next((entry for entry in entries if entry.range and _range(entry) is None), None):
        notes.append(f'The range "{unread.range}" of {unread.name} is not like "± 3" or "5%", and was left out.')
    return results("github-action-benchmark", outcomes, notes=notes)


def _metric(entries: list[_Entry], unit: str, better: Better | None) -> Metric:
    spread = _range(entries[0])
    return metric(
        [entry.value * (factor(entry.unit, unit) or 1) for entry in entries],
        unit,
        stddev=spread and spread * (factor(entries[0].unit, unit) or 1),
        better=better,
    )


def _range(entry: _Entry) -> float | None:
    """How far the value may be off, in its own unit."""
    found = _RANGE.fullmatch(" ".join(str(entry.range).split())[:100])
    if found is None:
        return None
    scale = entry.value / 100 if found[2] == "%" else factor(found[2] or entry.unit, entry.unit)
    return None if scale is None else float(found[1]) * scale
