"""What the readers of other tools' files share."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, model_validator

from abreast.schema.records import Record
from abreast.schema.results import BenchmarkResult, Machine, Metric, Outcome, Results, SideFacts
from abreast.schema.units import Better, direction, factor, is_rate, is_time

# JSON has no NaN, so many writers put null for it.
Number = Annotated[float, BeforeValidator(lambda value: float("nan") if value is None else value)]

_DISPERSIONS = ("_stddev", "_cv", "_BigO", "_RMS")


class Foreign(Record):
    """Part of another tool's file. Its keys are as that tool spells them, and unknown ones are ignored."""

    model_config = ConfigDict(alias_generator=None, extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        return data


def first_row_has(rows: list[Any], key: str) -> bool:
    return bool(rows) and isinstance(rows[0], dict) and key in rows[0]


def is_dispersion(name: str) -> bool:
    """Whether a row says how much a benchmark varies or how it scales, and so is not a benchmark."""
    return name.endswith(_DISPERSIONS)


def metric_name(unit: str) -> str:
    if is_time(unit):
        return "latency"
    if is_rate(unit):
        return "throughput"
    return "value"


def metric(
    samples: Sequence[float],
    unit: str,
    *,
    stddev: float | None = None,
    count: int | None = None,
    better: Better | None = None,
) -> Metric:
    """Times become milliseconds, so that a series outlives a change of unit."""
    scale = factor(unit, "ms")
    if scale is None:
        scale = 1
    else:
        unit = "ms"
    if better is None or metric_name(unit) != "value":
        better = direction(unit) or "lower"
    # A tool's own deviation and count matter only where it gave a summary in place of the samples.
    if len(samples) > 1:
        stddev = None
    if len(samples) != 1 or not count or count < 0:
        count = None
    return Metric(
        unit=unit,
        samples=[sample * scale for sample in samples],
        kind="unpaired",
        better=better,
        stddev=None if stddev is None else abs(stddev) * scale,
        count=count,
    )


def rate(value: float, unit: str, latency: Metric | None) -> Metric:
    """A rate that its tool worked out from a time, and that is as uncertain as that time."""
    if latency is None or not latency.samples or not all(0 < sample < math.inf for sample in latency.samples):
        return metric([value], unit)
    stddev, count = latency.stddev, latency.count
    if len(latency.samples) > 1:
        stddev, count = statistics.stdev(latency.samples), len(latency.samples)
    if stddev is not None:
        stddev *= value / (sum(latency.samples) / len(latency.samples))
    return metric([value], unit, stddev=stddev, count=count)


def measured(metrics: dict[str, Metric]) -> Outcome:
    return Outcome(status="passed", stage="measure", metrics=metrics)


def direction_notes(units: Sequence[str], better: Better | None) -> list[str]:
    """A note that names the units for which abreast had to guess which way is better."""
    unknown = [unit for unit in dict.fromkeys(units) if direction(unit) is None]
    return guess_notes([f'figures with "{unit}"' if unit else "figures with no unit" for unit in unknown], better)


def guess_notes(guessed: Sequence[str], better: Better | None) -> list[str]:
    if better or not guessed:
        return []
    return [
        f"Lower is taken as better for {', '.join(guessed[:5])}. If it is not, give abreast compare --better higher."
    ]


def results(
    tool: str,
    outcomes: Iterable[tuple[str, Outcome]],
    *,
    machine: Machine | None = None,
    commit: str | None = None,
    notes: Sequence[str] = (),
) -> Results:
    """A benchmark keeps the name that its tool gave it, and the tool's name is the target."""
    named = list(outcomes)
    uses = Counter(name for name, _ in named)
    seen: Counter[str] = Counter()
    benchmarks = []
    for name, head in named:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in uses:
            seen[name] += 1
        own = name if seen[name] == 1 else f"{name} ({seen[name]})"
        benchmarks.append(BenchmarkResult(id=own, model=own, target=tool, head=head))
    shared = [name for name, count in uses.items() if count > 1]
    clashes = [
        f'Several benchmarks are named "{name}". They are numbered, and matched in order.' for name in shared[:3]
    ]
    return Results(
        tool=tool,
        target=tool,
        machine=machine or Machine(),
        head=SideFacts(commit=commit, origin="file"),
        notes=[*notes, *clashes],
        benchmarks=benchmarks,
    )
