"""The custom JSON of github-action-benchmark: a list of names, units and values."""

import re
from collections import Counter, defaultdict
from typing import Any

from abreast.formats.foreign import (
    Foreign,
    Number,
    direction_notes,
    first_row_has,
    is_dispersion,
    measured,
    metric,
    metric_name,
    results,
)
from abreast.schema.records import Rows, parse
from abreast.schema.results import Metric, Outcome, Results
from abreast.schema.units import Better, factor

NAME = "github-action-benchmark's custom JSON"

_MOST_APART = 3
_RANGE = re.compile(r"(?:±|\+/?-|stddev:?)? ?((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) ?(\S*)")


class _CustomEntry(Foreign):
    name: str
    unit: str = ""
    value: Number
    range: str | float | None = None


class _CustomFile(Foreign):
    entries: Rows[_CustomEntry]


_ByUnit = dict[str, list[_CustomEntry]]


def recognises(data: Any) -> bool:
    if not isinstance(data, list):
        return False
    return not data or first_row_has(data, "name") or first_row_has(data, "value")


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_CustomFile, {"entries": data}, origin)
    entries = [entry for entry in file.entries if not is_dispersion(entry.name)]
    # One name may come with several units, as Go's do, and again with the same one for each repetition.
    groups: dict[str, _ByUnit] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        unit = "ms" if factor(entry.unit, "ms") else entry.unit
        groups[entry.name][unit].append(entry)
    outcomes: list[tuple[str, Outcome]] = []
    notes, repeated = direction_notes([entry.unit for entry in entries], better), []
    for name, by_unit in groups.items():
        parts = _benchmarks(by_unit)
        outcomes += [(name, measured(_metrics(part, better))) for part in parts]
        if any(len(same) > 1 for same in parts[0].values()):
            repeated.append(f'Entries named "{name}" are taken as repetitions. If they are not, name them apart.')
    notes += repeated[:3]
    for entry in entries:
        if entry.range and _range(entry) is None:
            notes.append(f'The range "{entry.range}" of {entry.name} is not like "± 3" or "5%", and was left out.')
            break
    return results("github-action-benchmark", outcomes, notes=notes)


def _benchmarks(by_unit: _ByUnit) -> list[_ByUnit]:
    """Entries of one name are repetitions, unless they lie too far apart to be of one benchmark."""

    def are_far_apart(unit: str) -> bool:
        samples = _metric(by_unit[unit], unit, None).samples
        return min(samples) > 0 and max(samples) > _MOST_APART * min(samples)

    if not any(map(are_far_apart, by_unit)):
        return [by_unit]
    count = max(map(len, by_unit.values()))
    return [{unit: [same[at]] for unit, same in by_unit.items() if at < len(same)} for at in range(count)]


def _metrics(by_unit: _ByUnit, better: Better | None) -> dict[str, Metric]:
    """A metric for each unit. Metrics that would share a name have their units added to it."""
    names = Counter(map(metric_name, by_unit))
    metrics = {}
    for unit, entries in by_unit.items():
        name = metric_name(unit)
        if names[name] > 1:
            name += f" ({unit})"
        metrics[name] = _metric(entries, unit, better)
    return metrics


def _metric(entries: list[_CustomEntry], unit: str, better: Better | None) -> Metric:
    samples = [entry.value * (factor(entry.unit, unit) or 1) for entry in entries]
    stddev = _range(entries[0])
    if stddev is not None:
        stddev *= factor(entries[0].unit, unit) or 1
    return metric(samples, unit, stddev=stddev, better=better)


def _range(entry: _CustomEntry) -> float | None:
    """How far the value may be off, in its own unit."""
    found = _RANGE.fullmatch(" ".join(str(entry.range).split())[:100])
    if found is None:
        return None
    amount, unit = float(found[1]), found[2]
    if unit == "%":
        return amount * (entry.value / 100)
    scale = factor(unit or entry.unit, entry.unit)
    return None if scale is None else amount * scale
