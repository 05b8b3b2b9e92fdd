"""From results to what history keeps of them."""

import math
import statistics

from abreast.schema.history import Entry, Failure, Figure, StoredRun
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results

_MESSAGE_KEPT = 500
_LARGEST = 1e100  # Below it, no square overflows. NaN is not below it.
_WIDEST_RATIO = 1000


def stored_run(results: Results, commit: str) -> StoredRun:
    """Head's side. Skips, a runner's failures and figures that are not numbers leave a gap in their series."""
    return StoredRun(
        format=1,
        commit=commit,
        base=results.base.commit if results.base and results.base.origin == "checkout" else None,
        target=results.target,
        tool=results.tool,
        started=results.started,
        machine=results.machine,
        packages=results.head.packages,
        benchmarks={
            benchmark.id: _entry(benchmark, benchmark.head)
            for benchmark in sorted(results.benchmarks, key=lambda benchmark: benchmark.id)
            if benchmark.head and benchmark.head.status != "skipped" and not benchmark.head.machine_fault
        },
    )


def left_out(results: Results) -> list[str]:
    """A line for each thing in the results that history cannot keep."""
    lines = [f"{name} had not finished" for name in results.pending]
    for benchmark in results.benchmarks:
        if benchmark.head and benchmark.head.machine_fault:
            lines.append(f"{benchmark.id} could not run on its runner")
        elif benchmark.head and benchmark.head.status == "passed":
            unusable = [name for name, metric in benchmark.head.metrics.items() if _figure(metric) is None]
            lines += [f"{benchmark.id} has no number for {name}" for name in unusable]
    return lines


def _entry(benchmark: BenchmarkResult, head: Outcome) -> Entry:
    # A failed run's time is often recorded as 0, which must never become a base or an improvement.
    passed = head.status == "passed"
    failure = Failure(stage=head.stage, message=(head.message or "")[:_MESSAGE_KEPT], xfail=head.xfail)
    base = benchmark.base.metrics if benchmark.base and benchmark.base.status == "passed" else {}
    base = {} if benchmark.incomparable else base
    figures = {name: _figure(metric, base.get(name)) for name, metric in head.metrics.items()}
    return Entry(
        model=benchmark.model,
        case=benchmark.case,
        variant=benchmark.variant,
        inputs=head.facts.get("inputs"),
        figures={name: figure for name, figure in figures.items() if passed and figure},
        failure=None if passed else failure,
    )


def _figure(metric: Metric, base: Metric | None = None) -> Figure | None:
    samples = metric.samples
    if not samples or not all(abs(value) < _LARGEST for value in (*samples, metric.stddev or 0)):
        return None
    ratios = _log_ratios(metric, base) if base else []
    return Figure(
        value=statistics.fmean(samples),
        unit=metric.unit,
        count=metric.count or len(samples),
        deviation=_short(statistics.stdev(samples)) if len(samples) > 1 else metric.stddev,
        change=_short(math.expm1(statistics.fmean(ratios))) if ratios else None,
        error=_short(statistics.stdev(ratios) / math.sqrt(len(ratios))) if ratios else None,
        exact=metric.kind == "exact",
        better=metric.better,
        min_effect=metric.min_effect,
        follows=metric.follows,
    )


def _log_ratios(head: Metric, base: Metric) -> list[float]:
    """One for each pair of processes, if the sides ran in at least two."""
    if (head.kind, base.kind, head.unit, len(head.samples)) != ("paired", "paired", base.unit, len(base.samples)):
        return []
    pairs = list(zip(base.samples, head.samples, strict=True))
    usable = len(pairs) > 1 and all(0 < old / _WIDEST_RATIO < new < old * _WIDEST_RATIO for old, new in pairs)
    return [math.log(new / old) for old, new in pairs] if usable else []


def _short(value: float) -> float:
    return float(f"{value:.4g}")
