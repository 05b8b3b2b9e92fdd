"""One target, whose benchmarks pytest takes through their stages by the driver that `abreast run` uses."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from abreast import cache
from abreast.api import StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.compare.stats.paired import REPORT_ALPHA
from abreast.run import driver, folders, rows
from abreast.run.comparison import Comparison
from abreast.run.journal import Journal
from abreast.run.measuring import Timing
from abreast.run.preparation import MissingDeviceError, Preparation, probe
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.run.trial import Trial
from abreast.schema.errors import InputError, MachineError
from abreast.schema.records import Mode, Stage
from abreast.schema.results import Results
from abreast.schema.settings.config import CONFIG_NAME
from abreast.sides.side import Side
from abreast.timing import locks


def stages_of(benchmark: AnyBenchmark) -> list[Stage]:
    stages = list(driver.STAGES)
    if benchmark.options.compile_only:
        return stages[: stages.index("compile") + 1]
    if not benchmark.engine.compiles:
        stages.remove("compile")
    if not benchmark.options.measure and benchmark.options.golden.latency is None:
        stages.remove("measure")
    return stages


def mode_that_reaches(stage: Stage | None) -> Mode:
    if stage == "measure":
        return "measure"
    return "validate" if stage in ("run", "check") else "compile"


class Bench:
    """Its environment is made when a test first needs it."""

    def __init__(self, request: RunRequest, keeps_failures: bool) -> None:
        self._request, self._keeps_failures = request, keeps_failures
        self._selection, self._stack = choose(request), ExitStack()
        self.benchmarks = self._selection.head
        if self._selection.unmatched:
            globs = ", ".join(f'"{glob}"' for glob in self._selection.unmatched)
            raise InputError(
                f"{CONFIG_NAME}: [targets.{request.target}] models: no benchmark matches {globs}. Correct or remove it."
            )

    @cached_property
    def _ready(self) -> tuple[Results, Side]:
        home = self._stack.enter_context(cache.scratch())
        # The stages up to `compile` need no device. The stage `run` says if there is none.
        request = replace(self._request, out=home / "results.json", mode="compile")
        journal = Journal(request, self._selection)
        side = Preparation(request, self._selection, journal, home, self._stack).head()
        if side is None:
            raise MachineError(f"The environment could not be made: {journal.results.head.error}")
        return journal.results, side

    def begin(self, benchmark: AnyBenchmark) -> Trial:
        return driver.begin(benchmark, self._ready[1])

    def advance(self, trial: Trial, through: Stage) -> Trial:
        """A stage that was selected without those before it takes them first."""
        if not trial.ok:
            return trial
        last = driver.STAGES.index(through)
        trial = driver.advance(trial, driver.STAGES[min(last, driver.STAGES.index("compile"))])
        if through in ("run", "check", "measure"):
            if trial.stage == "compile":
                trial = _with_its_device(trial)
            with locks.reserve(0, locks.devices_of(trial.benchmark)):
                trial = driver.advance(trial, "run" if through == "run" else "check")
        if through == "measure" and trial.ok:
            trial = Timing(Comparison(trial), REPORT_ALPHA, [trial.side]).take().head
        if trial.failure and self._keeps_failures:
            trial = folders.with_failures_kept(Comparison(trial), self._request.out).head
        return trial

    def results(self, trial: Trial) -> Results:
        """A results file with this benchmark alone. pytest chooses what runs, so it has no manifest."""
        own: dict[str, object] = {"format": 1, "manifest": None, "mode": mode_that_reaches(trial.stage), "pending": []}
        return self._ready[0].model_copy(update={**own, "benchmarks": list(rows.results_of(Comparison(trial)))})

    def close(self) -> None:
        self._stack.close()
        self.__dict__.pop("_ready", None)


def _with_its_device(trial: Trial) -> Trial:
    if trial.ok:
        try:
            probe(trial.benchmark, trial.side)
        except MachineError as error:
            failure = StageFailed(str(error), machine_fault=not isinstance(error, MissingDeviceError))
            return replace(trial, stage="run", end=failure)
    return trial
