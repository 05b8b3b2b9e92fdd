"""From results to what history keeps of them."""

import math
import statistics
from collections.abc import Collection

from abreast.compare.judge import judge
from abreast.report import causes
from abreast.report.table import plain
from abreast.schema.history import Figure, StoredBenchmark, StoredFailure, StoredRun
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results

_MAX_MESSAGE = 1500
_MAX_VALUE = 1e100  # Below it, no square overflows. NaN is not below it.
_MAX_RATIO = 1000


def stored_run(results: Results, commit: str) -> StoredRun:
    """Head's side. Skips, a runner's failures and figures that are not numbers leave a gap in their series."""
    benchmarks, explained = {}, _causes(results)
    for benchmark in sorted(results.benchmarks, key=lambda benchmark: benchmark.id):
        head = benchmark.head
        if head and head.status != "skipped" and not head.machine_fault:
            benchmarks[benchmark.id] = _stored_benchmark(benchmark, head, explained.get(benchmark.id))
    return StoredRun(
        format=2,
        commit=commit,
        base=results.base.commit if results.base and results.base.origin == "checkout" else None,
        target=results.target,
        tool=results.tool,
        started=results.started,
        machine=results.machine,
        packages=results.head.packages,
        benchmarks=benchmarks,
        error=_first_and_last_lines(results.head.error) if results.head.error else None,
        unrun=_unrun(results, benchmarks),
        narrowed=bool(results.manifest and results.manifest.models),
    )


def _unrun(results: Results, stored: Collection[str]) -> list[str] | None:
    """A benchmark that the job only compiled is stored, and is unrun too."""
    skipped = {result.id for result in results.benchmarks if result.head and result.head.status == "skipped"}
    owed = {*results.pending, *(result.id for result in results.benchmarks if result.head)}
    if results.manifest:
        owed.update(results.manifest.on_head)
        if results.mode == "compile":
            stored = ()
    unrun = sorted(owed.difference(stored, skipped))
    return unrun if unrun or results.manifest else None


def _causes(results: Results) -> dict[str, str]:
    if not any(benchmark.explanation for benchmark in results.benchmarks):
        return {}
    explained = [row for row in judge([results]).rows if row.explanation and (row.is_worse or row.verdict == "failed")]
    return {row.benchmark: plain(causes.line(row)) for row in explained}


def _first_and_last_lines(text: str) -> str:
    """A log says what went wrong last."""
    first, _, log = text.partition("\n")
    return f"{first[:_MAX_MESSAGE]}\n{log[-_MAX_MESSAGE:]}".strip()


def left_out(results: Results) -> list[str]:
    """A line for each thing in the results that history cannot keep."""
    lines = [f"{name} had not finished" for name in results.pending]
    for benchmark in results.benchmarks:
        if benchmark.head and benchmark.head.machine_fault:
            lines.append(f"{benchmark.id} could not run on its runner")
        elif benchmark.head and benchmark.head.status == "passed":
            for name, metric in benchmark.head.metrics.items():
                if _figure(metric) is None:
                    lines.append(f"{benchmark.id} has no number for {name}")
    return lines


def _stored_benchmark(benchmark: BenchmarkResult, head: Outcome, cause: str | None) -> StoredBenchmark:
    if head.status == "passed":
        figures, failure = _figures(benchmark, head), None
    else:
        # A failed run's time is often recorded as 0, which must never become a base or an improvement.
        message = (head.message or "")[:_MAX_MESSAGE]
        figures, failure = {}, StoredFailure(stage=head.stage, message=message, xfail=head.xfail)
    return StoredBenchmark(
        model=benchmark.model,
        case=benchmark.case,
        variant=benchmark.variant,
        inputs=head.facts.get("inputs"),
        figures=figures,
        failure=failure,
        cause=cause or None,
    )


def _figures(benchmark: BenchmarkResult, head: Outcome) -> dict[str, Figure]:
    base_metrics = {}
    if benchmark.base and benchmark.base.status == "passed" and not benchmark.incomparable:
        base_metrics = benchmark.base.metrics
    figures = {}
    for name, metric in head.metrics.items():
        if figure := _figure(metric, base_metrics.get(name)):
            figures[name] = figure
    return figures


def _figure(metric: Metric, base: Metric | None = None) -> Figure | None:
    samples = metric.samples
    if not samples or not all(abs(value) < _MAX_VALUE for value in (*samples, metric.stddev or 0)):
        return None
    deviation = metric.stddev
    if len(samples) > 1:
        deviation = _four_digits(statistics.stdev(samples))
    change, error = None, None
    if base and (ratios := _log_ratios(metric, base)):
        change = _four_digits(math.expm1(statistics.fmean(ratios)))
        error = _four_digits(statistics.stdev(ratios) / math.sqrt(len(ratios)))
    return Figure(
        value=statistics.fmean(samples),
        unit=metric.unit,
        count=metric.count or len(samples),
        deviation=deviation,
        change=change,
        error=error,
        exact=metric.kind == "exact",
        better=metric.better,
        min_effect=metric.min_effect,
        follows=metric.follows,
    )


def _log_ratios(head: Metric, base: Metric) -> list[float]:
    """One for each pair of processes, if the sides ran in at least two."""
    if head.kind != "paired" or base.kind != "paired" or head.unit != base.unit:
        return []
    if len(head.samples) != len(base.samples) or len(head.samples) < 2:
        return []
    ratios = []
    for old, new in zip(base.samples, head.samples, strict=True):
        if not 0 < old / _MAX_RATIO < new < old * _MAX_RATIO:
            return []
        ratios.append(math.log(new / old))
    return ratios


def _four_digits(value: float) -> float:
    return float(f"{value:.4g}")
