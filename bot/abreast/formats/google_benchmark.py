"""Google Benchmark's JSON, which `iree-benchmark-module` writes too."""

from collections import defaultdict
from itertools import chain
from typing import Any, Literal

from abreast.formats.foreign import Foreign, Number, first_row_has, is_dispersion, measured, metric, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Machine, Metric, Outcome, Results
from abreast.schema.units import Better

NAME = "Google Benchmark"

_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")


class _Cache(Foreign):
    level: int = 0
    size: int = 0


class _Context(Foreign):
    num_cpus: int = 0
    caches: list[_Cache] = []


class _BenchmarkRun(Foreign):
    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    repetitions: int | None = None
    real_time: Number = float("nan")
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    items_per_second: float | None = None
    bytes_per_second: float | None = None
    error_occurred: bool = False
    error_message: str | None = None
    skipped: bool = False
    skip_message: str | None = None


class _GoogleFile(Foreign):
    context: _Context = _Context()
    benchmarks: Rows[_BenchmarkRun]


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("benchmarks"), list):
        return False
    return "context" in data or first_row_has(data["benchmarks"], "real_time")


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_GoogleFile, data, origin)
    names = {run.name for run in file.benchmarks}
    runs: dict[str, dict[str | None, list[_BenchmarkRun]]] = defaultdict(lambda: defaultdict(list))
    for run in file.benchmarks:
        name, aggregate = _identity(run, names)
        if aggregate in (None, "mean", "median", "stddev"):
            runs[name][aggregate].append(run)
    outcomes = {name: _outcome(group) for name, group in runs.items() if group.keys() != {"stddev"}}
    return results("google-benchmark", outcomes, machine=_machine(file.context))


def _identity(run: _BenchmarkRun, names: set[str]) -> tuple[str, str | None]:
    """The benchmark's name, and which of its aggregates the row is, if any. Old files say so only in the name."""
    stem, _, suffix = run.name.rpartition("_")
    if run.aggregate_name:
        return run.run_name or stem, run.aggregate_name
    by_name = run.run_type == "aggregate" or is_dispersion(run.name) or f"{stem}_stddev" in names
    if run.run_type != "iteration" and suffix in _AGGREGATES and by_name:
        return stem, suffix
    return run.name, None


def _outcome(runs: dict[str | None, list[_BenchmarkRun]]) -> Outcome:
    """`runs` holds one benchmark's rows by their aggregate. The repetitions themselves are under None."""
    for run in chain.from_iterable(runs.values()):
        if run.error_occurred:
            return Outcome(status="failed", stage="run", message=run.error_message)
        if run.skipped:
            return Outcome(status="skipped", message=run.skip_message)
    samples = runs.get(None) or runs.get("mean") or runs["median"]
    stddev, count = None, None
    if None not in runs and "stddev" in runs:
        deviation = runs["stddev"][0]
        stddev, count = _milliseconds(deviation), deviation.repetitions
    latency = metric([_milliseconds(run) for run in samples], "ms", stddev=stddev, count=count)
    return measured({"latency": latency} | _throughput(samples))


def _throughput(runs: list[_BenchmarkRun]) -> dict[str, Metric]:
    if items := [run.items_per_second for run in runs if run.items_per_second]:
        throughput = metric(items, "items/s")
    elif sizes := [run.bytes_per_second for run in runs if run.bytes_per_second]:
        throughput = metric(sizes, "B/s")
    else:
        return {}
    return {"throughput": throughput.model_copy(update={"follows": "latency"})}


def _milliseconds(run: _BenchmarkRun) -> float:
    return metric([run.real_time], run.time_unit).samples[0]


def _machine(context: _Context) -> Machine:
    """The file does not name the CPU, and its clock rate changes from run to run. Its caches tell models apart."""
    sizes = "/".join(f"{cache.size >> 10}" for cache in context.caches)
    return Machine(cpu=f"a CPU with caches of {sizes} KiB" if sizes else "", cores=context.num_cpus)
