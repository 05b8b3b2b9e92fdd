"""A comparison → its rows in the results, and the files that repeat its failures."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from abreast.api import Failure, Figures, StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.cache import places
from abreast.compare.failures import fails_as_expected
from abreast.run import faults, stages
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.schema.files import write_atomic
from abreast.schema.results import BenchmarkResult, Metric, Outcome

_STAGES_TO_REPEAT = ("compile", "run", "check", "measure")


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


def failures_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-failures")


def with_failures_kept(comparison: Comparison, out: Path) -> Comparison:
    """Fill the folder of failures beside `out`, and give each unexpected failure its lines."""
    home = failures_folder(out) / re.sub(r"[^\w.=+-]", "_", comparison.id)
    places.remove(home)
    return comparison.each(lambda trial: _with_lines(trial, home / trial.side.name, out.parent))


def _with_lines(trial: Trial, folder: Path, start: Path) -> Trial:
    failure, imported, benchmark = trial.failure, trial.imported, trial.benchmark
    if not failure or not imported or trial.stage not in _STAGES_TO_REPEAT or fails_as_expected(trial.outcome()):
        return trial
    program = trial.executable.program if trial.executable else imported.program
    draft = Path(tempfile.mkdtemp(dir=trial.side.home))
    inputs, right = imported.inputs, None
    if trial.right and trial.right.file:
        inputs, right = trial.right.inputs, stages.stored(trial.right.results(), trial.side.home)
    lines = benchmark.engine.reproduce(benchmark, Failure(trial.stage, program, inputs, right, trial.facts), draft)
    if not lines:
        return trial
    lines = [*(f"export {shlex.quote(f'{name}={value}')}" for name, value in benchmark.options.env.items()), *lines]
    write_atomic(draft / "repeat.sh", "\n".join(["set -e", 'cd "$(dirname "$0")"', *lines, ""]))
    draft.chmod(0o755)
    folder.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(draft, folder)
    commands = [f"cd {shlex.quote(str(folder.relative_to(start)))}", *lines]
    return replace(trial, end=StageFailed(str(failure), failure.log, commands, failure.machine_fault))
