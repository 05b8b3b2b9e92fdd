"""What is wrong at the bad end, and how much of it a comparison shows. Pure."""

import math
from dataclasses import dataclass, replace

from abreast.bisect.search import Gap, Untestable
from abreast.compare.failures import difference_of
from abreast.compare.judge import judge
from abreast.compare.stats.paired import min_effect_of
from abreast.report import numbers
from abreast.schema.errors import AbreastError, InputError, MachineError, suggestion
from abreast.schema.names import benchmark_id
from abreast.schema.records import Mode, Stage
from abreast.schema.report import COMPILE_METRICS, GRAPH_BREAKS, LATENCIES, OUTPUTS, Row
from abreast.schema.results import BenchmarkResult, Outcome, Results

_MAX_ROWS_SHOWN = 5
_MEASURED_VERDICTS = ("regressed", "improved", "unchanged", "identical", "inconclusive")


@dataclass(frozen=True)
class Symptom:
    benchmark: str
    metric: str
    mode: Mode  # The least work that shows it.
    stage: Stage | None = None  # Where it fails, if it is a failure.
    driver: str | None = None  # The benchmark to run, if `benchmark` is only a name in its results.


def symptom_in(ends: Results, metric: str | None) -> Symptom | None:
    """A failure if there is one, else the worst regression, else outputs that changed with the model."""
    symptom = _worst_symptom(ends, metric)
    if symptom and (driver := _driver_of(symptom.benchmark, ends)):
        # Whatever a driver calls its figure, only running it gives one.
        return replace(symptom, driver=driver, mode="measure")
    return symptom


def _driver_of(benchmark: str, results: Results) -> str | None:
    """A name in a driver's results takes the place of the case `default`, and follows any other after a colon."""
    if results.manifest is None or benchmark in results.manifest.own:
        return None
    named = next(result for result in results.benchmarks if result.id == benchmark)
    for case in (named.case.partition(":")[0], "default"):
        driver = benchmark_id(named.model, case, named.target, named.variant)
        if driver in results.manifest.own:
            return driver
    return None


def _worst_symptom(ends: Results, metric: str | None) -> Symptom | None:
    candidates = []  # The benchmarks that could show a failure or a changed output.
    if metric in (None, OUTPUTS):
        candidates = [result for result in ends.benchmarks if result.base and result.base.status == "passed"]
    for result in candidates:
        if failure := _failure_in(result):
            return failure
    if regressed := [row for row in _rows(ends, metric) if row.verdict == "regressed"]:
        worst = max(regressed, key=lambda row: (row.metric in LATENCIES, _size(row)))
        # torch.compile compiles only when the model is called.
        is_lazy = any(
            GRAPH_BREAKS in one.head.metrics for one in ends.benchmarks if one.id == worst.benchmark and one.head
        )
        mode: Mode = "compile" if worst.metric in COMPILE_METRICS and not is_lazy else "measure"
        return Symptom(worst.benchmark, worst.metric, mode)
    for result in candidates:
        if _output_change(result.head):
            return Symptom(result.id, OUTPUTS, "measure")
    return None


def _failure_in(result: BenchmarkResult) -> Symptom | None:
    head, base = result.head, result.base
    if head is None or base is None or head.status != "failed" or head.machine_fault:
        return None
    # Validation runs one commit alone, so it shows only a failure that needs neither base nor timing.
    checks_without_base = base.checked is not None and base.checked.against in ("expected", "reference")
    if checks_without_base and head.stage != "measure" and not difference_of(head):
        return Symptom(result.id, OUTPUTS, "validate", head.stage)
    return Symptom(result.id, OUTPUTS, "measure", head.stage)


def is_unsure(ends: Results, metric: str | None) -> bool:
    return any(row.verdict == "inconclusive" and (metric or row.metric in LATENCIES) for row in _rows(ends, metric))


def why_nothing_to_find(ends: Results, metric: str | None) -> AbreastError:
    for end, side in (("--bad", ends.head), ("--good", ends.base)):
        if side and side.error:
            return InputError(f"The commit of {end} cannot run. Choose one near it that can.\n{side.error}")
    if not ends.benchmarks:
        return InputError(f"No model of {ends.target} matches --model at --bad. See `abreast list`.")
    for result in ends.benchmarks:
        if fault := _runners_fault(result):
            return MachineError(f"Nothing was bisected. For {result.id}, {fault}")
    all_rows = judge([ends]).rows
    for row in all_rows:
        if row.base_problem:
            return InputError(f"--good is not good: for {row.benchmark}, {row.base_problem}. Choose another.")
    names = {row.metric for row in all_rows}
    if metric and metric not in names:
        return InputError(f'The ends have no metric "{metric}". {suggestion(metric, names)}')
    rows = [row for row in all_rows if row.metric in ([metric] if metric else LATENCIES)] or all_rows
    lines = ["--bad is not confirmed to be worse than --good, so nothing was bisected."]
    for row in rows[:_MAX_ROWS_SHOWN]:
        lines.append(f"{row.benchmark} {row.metric}: {_describe(row)}")
    fix = "Check the order of --good and --bad. If a row is inconclusive, allow more time, as with --set budget=60."
    return InputError("\n".join([*lines, fix]))


def gap_in(results: Results, symptom: Symptom) -> Gap | Untestable:
    """How much of the symptom head shows. A failure is all or nothing."""
    by_id = {result.id: result for result in results.benchmarks}
    result = by_id.get(symptom.benchmark)
    if result is None and symptom.driver in by_id:  # A driver that does not work gives no names.
        driver = by_id[symptom.driver]
        if driver.head and driver.head.status != "passed":
            return Untestable(_runners_fault(driver) or f"its driver did not run to the end: {driver.head.message}")
    if result is None or result.head is None:
        for side in (results.head, results.base):
            if side and side.error:
                return Untestable(side.error)
        return Untestable("it does not have the benchmark")
    if fault := _runners_fault(result):
        return Untestable(fault)
    head = result.head
    if head.status == "failed":
        failure = f"fails at {head.stage}: {head.message}"
        if symptom.stage and head.stage == symptom.stage:
            return Gap("worse", 1, 1, failure)
        return Untestable(f"it {failure}")
    if head.status != "passed":
        return Untestable(f"it is skipped: {head.message}")
    if symptom.metric != OUTPUTS:
        return _metric_gap(results, symptom)
    if not symptom.stage and (change := _output_change(head)):
        return Gap("worse", 1, 1, f"outputs changed: {change}")
    return Gap("same", 0, 1, "passes")


def _runners_fault(result: BenchmarkResult) -> str | None:
    """It says nothing of a commit, at whichever stage it struck."""
    for outcome in (result.head, result.base):
        if outcome and outcome.machine_fault:
            return f"the runner could not do the work: {outcome.message}"
    return None


def _metric_gap(results: Results, symptom: Symptom) -> Gap | Untestable:
    row = next((row for row in _rows(results, symptom.metric) if row.benchmark == symptom.benchmark), None)
    if row is None:
        return Untestable(f"its {symptom.metric} is missing")
    if row.verdict not in _MEASURED_VERDICTS:
        return Untestable(f"its {symptom.metric} is {_describe(row)}")
    min_effect = min_effect_of(row.metric, row.min_effect)
    text = f"{row.metric} {_describe(row)}"
    if row.verdict == "regressed":
        return Gap("worse", _size(row), min_effect, text)
    if row.verdict == "inconclusive":
        return Gap("unsure", _size(row), min_effect, text)
    return Gap("same", _size(row), min_effect, text)


def _rows(results: Results, metric: str | None) -> list[Row]:
    """The metric's rows. With no metric, the rows of every metric that does not restate another."""
    rows = [row for row in judge([results]).rows if row.metric != OUTPUTS]
    if metric:
        return [row for row in rows if row.metric == metric]
    return [row for row in rows if not row.follows]


def _output_change(outcome: Outcome | None) -> str | None:
    return outcome.checked.changed if outcome and outcome.checked else None


def _size(row: Row) -> float:
    if row.change is None or row.change <= -1:  # From or to zero.
        return {"regressed": 1, "improved": -1}.get(row.verdict, 0)
    log_ratio = math.log1p(row.change)
    return log_ratio if row.better == "lower" else -log_ratio


def _describe(row: Row) -> str:
    if row.base is None or row.head is None or row.verdict == "incomparable":
        return f"{row.verdict}: {row.message}" if row.message else row.verdict
    figures = f"{numbers.quantity(row.base, row.unit)} → {numbers.quantity(row.head, row.unit)}"
    return f"{row.verdict}, {figures}, {numbers.change(row)}"
