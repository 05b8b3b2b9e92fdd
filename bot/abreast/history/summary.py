"""From results to what history keeps of them."""

import math
import statistics

from abreast.schema.history import Entry, Failure, Figure, StoredRun
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results

_MESSAGE_KEPT = 500


def stored_run(results: Results, commit: str) -> StoredRun:
    """Head's side. Skipped benchmarks and figures that are not numbers leave a gap in their series."""
    return StoredRun(
        format=1,
        commit=commit,
        target=results.target,
        tool=results.tool,
        started=results.started,
        machine=results.machine,
        packages=results.head.packages,
        benchmarks={
            benchmark.id: _entry(benchmark, benchmark.head)
            for benchmark in sorted(results.benchmarks, key=lambda benchmark: benchmark.id)
            if benchmark.head and benchmark.head.status != "skipped"
        },
    )


def left_out(results: Results) -> list[str]:
    """A line for each thing in the results that history cannot keep."""
    lines = [f"{name} had not finished" for name in results.pending]
    for benchmark in results.benchmarks:
        if benchmark.head and benchmark.head.status == "passed":
            unusable = [name for name, metric in benchmark.head.metrics.items() if _figure(metric) is None]
            lines += [f"{benchmark.id} has no number for {name}" for name in unusable]
    return lines


def _entry(benchmark: BenchmarkResult, head: Outcome) -> Entry:
    # A failed run's time is often recorded as 0, which must never become a base or an improvement.
    passed = head.status == "passed"
    failure = Failure(stage=head.stage, message=(head.message or "")[:_MESSAGE_KEPT], xfail=head.xfail)
    return Entry(
        model=benchmark.model,
        case=benchmark.case,
        variant=benchmark.variant,
        inputs=head.facts.get("inputs"),
        figures={name: figure for name, metric in head.metrics.items() if passed and (figure := _figure(metric))},
        failure=None if passed else failure,
    )


def _figure(metric: Metric) -> Figure | None:
    samples = metric.samples
    if not samples or not all(map(math.isfinite, samples)):
        return None
    return Figure(
        value=statistics.fmean(samples),
        unit=metric.unit,
        count=len(samples),
        deviation=float(f"{statistics.stdev(samples):.3g}") if len(samples) > 1 else None,
        exact=metric.kind == "exact",
        better=metric.better,
        min_effect=metric.min_effect,
        follows=metric.follows,
    )
