"""Google Benchmark's JSON, which `iree-benchmark-module` writes too."""

import re
from collections import Counter, defaultdict
from itertools import chain
from typing import Any, Literal

from pydantic import ConfigDict

from abreast.formats.foreign import (
    Foreign,
    Number,
    first_row_has,
    guess_notes,
    is_dispersion,
    measured,
    metric,
    results,
)
from abreast.schema.records import Rows, parse
from abreast.schema.report import OUTPUTS
from abreast.schema.results import Machine, Metric, Outcome, Results
from abreast.schema.units import Better, direction

NAME = "Google Benchmark"

_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")
_NOT_COUNTERS = ("threads", "iterations", "cpu_time")
_UNITS = {"items_per_second": "items/s", "bytes_per_second": "B/s", "allocs_per_iter": "allocs"}
_UNITS |= dict.fromkeys(["max_bytes_used", "total_allocated_bytes", "net_heap_growth"], "B")
_RATE = re.compile(r"per[_ -]?sec|/s(ec)?$|flops|throughput|bandwidth", re.IGNORECASE)
_MORE_IS_BETTER = re.compile(r"(?<!error.)(?<!miss.)(?<!error)(?<!miss)rate$", re.IGNORECASE)


class _Cache(Foreign):
    level: int = 0
    size: int = 0


class _Context(Foreign):
    num_cpus: int = 0
    caches: list[_Cache] = []


class _BenchmarkRun(Foreign):
    model_config = ConfigDict(extra="allow")

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    family_index: int | None = None
    per_family_instance_index: int = 0
    repetitions: int | None = None
    repetition_index: int | None = None
    real_time: Number = float("nan")
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    error_occurred: bool = False
    error_message: str | None = None
    skipped: bool = False
    skip_message: str | None = None

    @property
    def counters(self) -> dict[str, float]:
        """Every other number in the row."""
        others = (self.model_extra or {}).items()
        numbers = {key: value for key, value in others if type(value) in (int, float) and key not in _NOT_COUNTERS}
        return {key: float(str(value)) for key, value in numbers.items()}  # An integer may be too large for a float.


class _GoogleFile(Foreign):
    context: _Context = _Context()
    benchmarks: Rows[_BenchmarkRun]


_ByAggregate = dict[str | None, list[_BenchmarkRun]]
"""One benchmark's rows. The repetitions themselves are under None."""


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("benchmarks"), list):
        return False
    return "context" in data or first_row_has(data["benchmarks"], "real_time")


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_GoogleFile, data, origin)
    outcomes = [(name, _outcome(runs, better)) for name, runs in _benchmarks(file.benchmarks)]
    counters = dict.fromkeys(key for run in file.benchmarks if run.run_type != "aggregate" for key in run.counters)
    guessed = [f'the counter "{key}"' for key in counters if _direction(key) is None]
    return results("google-benchmark", outcomes, machine=_machine(file.context), notes=guess_notes(guessed, better))


def _benchmarks(rows: list[_BenchmarkRun]) -> list[tuple[str, _ByAggregate]]:
    names = {run.name for run in rows}
    seen: Counter[tuple[str, str | None, int | None]] = Counter()
    grouped: dict[tuple[str, int, int], _ByAggregate] = defaultdict(lambda: defaultdict(list))
    for run in sorted(rows, key=lambda run: (run.family_index or 0, run.per_family_instance_index)):
        name, aggregate = _identity(run, names)
        family = run.family_index or 0
        # An older file numbers no families. There, a repetition or aggregate that comes again is of another benchmark.
        if run.family_index is None and (aggregate or run.repetition_index is not None):
            family = seen[name, aggregate, run.repetition_index]
            seen[name, aggregate, run.repetition_index] += 1
        if aggregate in (None, "mean", "median", "stddev"):
            grouped[name, family, run.per_family_instance_index][aggregate].append(run)
    return [(name, runs) for (name, _, _), runs in grouped.items() if runs.keys() != {"stddev"}]


def _identity(run: _BenchmarkRun, names: set[str]) -> tuple[str, str | None]:
    """The benchmark's name, and which of its aggregates the row is, if any. Old files say so only in the name."""
    stem, _, suffix = run.name.rpartition("_")
    if run.aggregate_name:
        return run.run_name or stem, run.aggregate_name
    by_name = run.run_type == "aggregate" or is_dispersion(run.name) or f"{stem}_stddev" in names
    if run.run_type != "iteration" and suffix in _AGGREGATES and by_name:
        return stem, suffix
    return run.name, None


def _outcome(runs: _ByAggregate, better: Better | None) -> Outcome:
    for run in chain.from_iterable(runs.values()):
        if run.error_occurred:
            return Outcome(status="failed", stage="run", message=run.error_message)
        if run.skipped:
            return Outcome(status="skipped", message=run.skip_message)
    samples = runs.get(None) or runs.get("mean") or runs["median"]
    stddev, count, deviations = None, None, {}
    if None not in runs and "stddev" in runs:
        row = runs["stddev"][0]
        stddev, count, deviations = _milliseconds(row), row.repetitions, row.counters
    metrics = {"latency": metric([_milliseconds(run) for run in samples], "ms", stddev=stddev, count=count)}
    counters = [run.counters for run in samples]
    for key in counters[0]:
        values = [own[key] for own in counters if key in own]
        metrics[_metric_name(key, counters[0])] = _counter(key, values, deviations.get(key), count, better)
    return measured(metrics)


def _metric_name(key: str, counters: dict[str, float]) -> str:
    if key == "items_per_second":
        return "throughput"
    if key == "bytes_per_second":
        return "bandwidth" if "items_per_second" in counters else "throughput"
    if key in ("latency", "throughput", "bandwidth", OUTPUTS):
        return f"{key} (counter)"
    return key


def _unit(key: str) -> str:
    return _UNITS.get(key) or ("1/s" if _RATE.search(key) else "")


def _direction(key: str) -> Better | None:
    """The file does not say which counters are rates, so their names must."""
    if _MORE_IS_BETTER.search(key):
        return "higher"
    return direction(_unit(key) or re.split(r"[_ -]", key)[-1])


def _counter(key: str, values: list[float], stddev: float | None, count: int | None, better: Better | None) -> Metric:
    return metric(values, _unit(key), stddev=stddev, count=count, better=_direction(key) or better)


def _milliseconds(run: _BenchmarkRun) -> float:
    return metric([run.real_time], run.time_unit).samples[0]


def _machine(context: _Context) -> Machine:
    """The file does not name the CPU, and its clock rate changes from run to run. Its caches tell models apart."""
    sizes = "/".join(f"{cache.size >> 10}" for cache in context.caches)
    return Machine(cpu=f"a CPU with caches of {sizes} KiB" if sizes else "", cores=context.num_cpus)
