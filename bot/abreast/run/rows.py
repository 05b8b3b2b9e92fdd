"""A comparison → its rows in the results."""

from collections.abc import Iterator
from dataclasses import replace

from abreast.api import Figures
from abreast.api.benchmark import AnyBenchmark
from abreast.run import faults
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.schema.results import BenchmarkResult, Metric, Outcome


def result_of(
    benchmark: AnyBenchmark, head: Outcome | None, base: Outcome | None, incomparable: str | None = None
) -> BenchmarkResult:
    return BenchmarkResult(
        id=benchmark.id,
        model=benchmark.model,
        case=benchmark.case,
        target=benchmark.target,
        variant=benchmark.labels,
        base=base,
        head=head,
        incomparable=incomparable,
    )


def results_of(comparison: Comparison) -> Iterator[BenchmarkResult]:
    """The benchmark's own, and one for each name that an engine which measures itself has reported."""
    benchmark = comparison.head.benchmark
    head, base = _Reported(comparison.head), _Reported(comparison.base)
    yield result_of(benchmark, head.own, base.own, comparison.incomparable)
    if not comparison.head.ok:
        return
    for name in dict.fromkeys([*head.names, *base.names]):
        if name:
            case = name if benchmark.case == "default" else f"{benchmark.case}:{name}"
            passed = head.has_measured(name) or base.has_measured(name)
            yield result_of(replace(benchmark, case=case), head.outcome(name, passed), base.outcome(name, passed))


def reports_a_failure(trial: Trial) -> bool:
    return any(outcome.status == "failed" for outcome in _figures(trial).unmeasured.values())


def _figures(trial: Trial | None) -> Figures:
    return (trial and trial.outputs and trial.outputs.figures) or Figures()


class _Reported:
    """What one side says of each name."""

    def __init__(self, trial: Trial | None) -> None:
        self.own = trial.outcome() if trial else None
        self._figures = _figures(trial)
        self.names = dict.fromkeys(self._figures.names)
        self._metrics: dict[str, dict[str, Metric]] = {}
        for (name, metric), value in trial.metrics.items() if trial else ():
            self._metrics.setdefault(name, {})[metric] = value

    def has_measured(self, name: str) -> bool:
        passed = self.own is not None and self.own.status == "passed"
        return passed and name in self.names and name not in self._figures.unmeasured

    def outcome(self, name: str, some_side_passed: bool) -> Outcome | None:
        if self.own is None or self.own.status != "passed":
            return self.own
        if name in self._figures.unmeasured:
            reported = faults.diagnose_reported(self._figures.unmeasured[name], some_side_passed)
            return reported.model_copy(update={"xfail": self.own.xfail, "options": self.own.options})
        if name not in self.names:
            return None
        return self.own.model_copy(update={"metrics": self._metrics.get(name, {})})
