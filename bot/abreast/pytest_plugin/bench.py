"""One benchmark taken through its stages on demand, by the code that `abreast run` uses."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import get_args

from abreast import cache
from abreast.compare.paired import REPORT_RISK
from abreast.run import build, locks, validate
from abreast.run.attempt import Attempt
from abreast.run.failures import keep_failures
from abreast.run.journal import Journal
from abreast.run.measure import Measurement
from abreast.run.preparation import Preparation
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.run.side import Side
from abreast.run.workers import WorkerError
from abreast.schema.errors import MachineError
from abreast.schema.records import Mode, Stage
from abreast.schema.results import BenchmarkResult, Results
from abreast.suite.benchmark import Benchmark
from abreast.suite.iree_flags import foreign_cpu

STAGES: tuple[Stage, ...] = get_args(Stage)


def stages_of(benchmark: Benchmark) -> list[Stage]:
    timed = benchmark.options.measure or benchmark.options.golden.latency is not None
    absent = {"compile": benchmark.engine != "iree", "measure": not timed}
    return [stage for stage in STAGES if not absent.get(stage)]


def mode_that_reaches(stage: Stage | None) -> Mode:
    if stage == "measure":
        return "measure"
    return "validate" if stage in ("run", "check") else "compile"


class Bench:
    """One target. Its environment is made when a test first needs it."""

    def __init__(self, request: RunRequest, keeps_failures: bool) -> None:
        self._request, self._keeps_failures = request, keeps_failures
        self._selection, self._stack = choose(request), ExitStack()
        self.benchmarks = self._selection.head

    @cached_property
    def _ready(self) -> tuple[Journal, Side | None]:
        home: Path = self._stack.enter_context(cache.scratch())
        # Asked only to compile, it needs no device. The stage `run` says if there is none.
        request = RunRequest(self._request.target, self._request.head, home / "results.json", mode="compile")
        journal = Journal(request, self._selection)
        return journal, Preparation(request, self._selection, journal, home, self._stack).head()

    def begin(self, benchmark: Benchmark) -> Attempt:
        journal, side = self._ready
        if side is None:
            raise MachineError(f"The environment could not be made: {journal.results.head.error}")
        return Attempt(benchmark, side)

    def take(self, attempt: Attempt, stage: Stage) -> None:
        benchmark = attempt.benchmark
        if stage in build.STEPS:
            build.take_step(attempt, stage)
        elif stage == "run" and (problem := foreign_cpu(benchmark)):
            attempt.stage, attempt.failure = stage, WorkerError(problem)
        elif stage in ("run", "check"):
            with locks.reserve(0, locks.devices_of(benchmark)):
                validate.run(attempt) if stage == "run" else validate.check(attempt, None)
        elif stage == "measure":
            Measurement(attempt, None, REPORT_RISK, [attempt.side]).take(benchmark.options.budget)
        if attempt.failure and self._keeps_failures:
            keep_failures(attempt, None, self._request.out)

    def results(self, attempt: Attempt) -> Results:
        """A results file with this benchmark alone. pytest chooses what runs, so it has no manifest."""
        one = attempt.benchmark
        result = BenchmarkResult(
            id=one.id, model=one.model, case=one.case, target=one.target, variant=one.labels, head=attempt.outcome()
        )
        own = {"format": 1, "manifest": None, "mode": mode_that_reaches(attempt.stage)}
        return self._ready[0].results.model_copy(update={**own, "pending": [], "benchmarks": [result]})

    def close(self) -> None:
        self._stack.close()
        self.__dict__.pop("_ready", None)
