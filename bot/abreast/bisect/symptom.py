"""What is wrong at the bad end, and how much of it a comparison shows. Pure."""

import math
from dataclasses import dataclass

from abreast.bisect.search import Gap, Untestable
from abreast.compare.judge import judge
from abreast.compare.paired import min_effect_of
from abreast.report import numbers
from abreast.schema.errors import InputError, suggestion
from abreast.schema.records import Mode, Stage
from abreast.schema.report import COMPILE_METRICS, OUTPUTS, Row
from abreast.schema.results import Outcome, Results

_ENDS_SHOWN = 5


@dataclass(frozen=True)
class Symptom:
    benchmark: str
    metric: str
    mode: Mode  # The least work that shows it.
    stage: Stage | None = None  # Where it fails, if it is a failure.


def symptom_in(ends: Results, metric: str | None) -> Symptom | None:
    """A failure if there is one, else the worst regression, else outputs that changed with the model."""
    working = [one for one in ends.benchmarks if one.head and one.base and one.base.status == "passed"]
    outputs = metric in (None, OUTPUTS)
    for one in working if outputs else []:
        if one.head and one.head.status == "failed":
            alone = one.base and one.base.checked and one.base.checked.against in ("expected", "reference")
            mode: Mode = "validate" if alone and one.head.stage != "measure" else "measure"
            return Symptom(one.id, OUTPUTS, mode, one.head.stage)
    if regressed := [row for row in _rows(ends, metric) if row.verdict == "regressed"]:
        row = max(regressed, key=lambda row: (row.metric == "latency", _size(row)))
        return Symptom(row.benchmark, row.metric, "compile" if row.metric in COMPILE_METRICS else "measure")
    return next((Symptom(one.id, OUTPUTS, "measure") for one in working if outputs and _changed(one.head)), None)


def is_unsure(ends: Results, metric: str | None) -> bool:
    return any(row.verdict == "inconclusive" for row in _rows(ends, metric or "latency"))


def why_nothing_to_find(ends: Results, metric: str | None) -> InputError:
    for end, side in (("--bad", ends.head), ("--good", ends.base)):
        if side and side.error:
            return InputError(f"The commit of {end} cannot run. Choose one near it that can.\n{side.error}")
    if not ends.benchmarks:
        return InputError(f"No model of {ends.target} matches --model at --bad. See `abreast list`.")
    every = judge([ends]).rows
    if problem := next((row for row in every if row.base_problem), None):
        return InputError(f"--good is not good: for {problem.benchmark}, {problem.base_problem}. Choose another.")
    names = {row.metric for row in every}
    if metric and metric not in names:
        return InputError(f'The ends have no metric "{metric}". {suggestion(metric, names)}')
    rows = [row for row in every if row.metric == (metric or "latency")] or every
    lines = [f"{row.benchmark} {row.metric}: {_describe(row)}" for row in rows[:_ENDS_SHOWN]]
    fix = "Check the order of --good and --bad. If a row is inconclusive, allow more time, as with --set budget=60."
    return InputError(
        "\n".join(["--bad is not confirmed to be worse than --good, so nothing was bisected.", *lines, fix])
    )


def gap_in(results: Results, symptom: Symptom) -> Gap | Untestable:
    """How much of the symptom head shows. A failure is all or nothing."""
    one = next((one for one in results.benchmarks if one.id == symptom.benchmark), None)
    if one is None or one.head is None:
        error = results.head.error or (results.base and results.base.error)
        return Untestable(error or "it does not have the benchmark")
    head = one.head
    if symptom.stage and (head.status, head.stage) == ("failed", symptom.stage):
        return Gap("worse", 1, 1, f"fails at {head.stage}: {head.message}")
    if head.status != "passed":
        return Untestable(f"it {f'fails at {head.stage}' if head.status == 'failed' else 'is skipped'}: {head.message}")
    if symptom.metric == OUTPUTS:
        changed = None if symptom.stage else _changed(head)
        return Gap("worse", 1, 1, f"outputs changed: {changed}") if changed else Gap("same", 0, 1, "passes")
    row = next((row for row in _rows(results, symptom.metric) if row.benchmark == one.id), None)
    if row is None or row.verdict not in ("regressed", "improved", "unchanged", "identical", "inconclusive"):
        return Untestable(f"its {symptom.metric} is {_describe(row) if row else 'missing'}")
    least = min_effect_of(row.metric, row.min_effect)
    text = f"{row.metric} {_describe(row)}"
    if row.verdict == "regressed":
        return Gap("worse", _size(row), least, text)
    return Gap("unsure" if row.verdict == "inconclusive" else "same", _size(row), least, text)


def _rows(results: Results, metric: str | None) -> list[Row]:
    rows = [row for row in judge([results]).rows if row.metric != OUTPUTS]
    return [row for row in rows if (row.metric == metric if metric else not row.follows)]


def _changed(outcome: Outcome | None) -> str | None:
    return outcome.checked.changed if outcome and outcome.checked else None


def _size(row: Row) -> float:
    if row.change is None or row.change <= -1:  # From or to zero.
        return {"regressed": 1, "improved": -1}.get(row.verdict, 0)
    return math.log1p(row.change) * (1 if row.better == "lower" else -1)


def _describe(row: Row) -> str:
    if row.base is None or row.head is None or row.verdict == "incomparable":
        return f"{row.verdict}: {row.message}" if row.message else row.verdict
    figures = f"{numbers.quantity(row.base, row.unit)} → {numbers.quantity(row.head, row.unit)}"
    return f"{row.verdict}, {figures}, {numbers.change(row)}"
