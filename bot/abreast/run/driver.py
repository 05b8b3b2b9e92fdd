"""The one driver of the stages. A failure in a stage is that benchmark's, on that side, and no other's."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from abreast.api import Skipped, StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import StepBuilder
from abreast.cache import places
from abreast.run import faults, stages
from abreast.run.checks import own
from abreast.run.trial import Trial, WrongOutputs
from abreast.schema.errors import AbreastError, MachineError
from abreast.schema.records import Stage
from abreast.schema.results import Metric
from abreast.sides.side import Side

STAGES: tuple[Stage, ...] = get_args(Stage)


def begin(benchmark: AnyBenchmark, side: Side) -> Trial:
    if reason := benchmark.options.skip:
        return Trial(benchmark, side, end=Skipped(reason))
    return Trial(benchmark, side)


def advance(trial: Trial, through: Stage, to_run: bool = True) -> Trial:
    """Take the stages that are still to come, up to `check` at most. For `run` and `check` the caller holds the device.

    A model that is not `to_run` gets only what its compile needs.
    """
    first = STAGES.index(trial.stage) + 1 if trial.stage else 0
    for stage in STAGES[first : STAGES.index(through) + 1]:
        if trial.ok:
            trial = _take(trial, stage, to_run and not trial.benchmark.options.compile_only)
    return trial


def _take(trial: Trial, stage: Stage, to_run: bool) -> Trial:
    benchmark = trial.benchmark

    def fetch(builder: StepBuilder) -> Trial:
        return replace(trial, model=stages.fetch(benchmark, builder, to_run))

    def import_(builder: StepBuilder) -> Trial:
        assert trial.model is not None
        return replace(trial, imported=stages.import_(benchmark, trial.model, builder, to_run))

    def compile_(builder: StepBuilder) -> Trial:
        assert trial.imported is not None
        executable = stages.compile_(benchmark, trial.imported, builder)
        return with_metrics(replace(trial, executable=executable), executable.metrics)

    def check(builder: StepBuilder) -> Trial:
        return replace(trial, checked=own.check(trial, builder))

    if stage in ("fetch", "import", "compile"):
        return attempt(trial, stage, {"fetch": fetch, "import": import_, "compile": compile_}[stage])
    inspector = benchmark.engine.inspector()
    if stage == "check":
        trial = attempt(trial, stage, check)
    else:
        if benchmark.options.compile_only:
            return replace(trial, end=Skipped("It is only compiled."))
        if reason := benchmark.engine.unsupported(benchmark):
            return replace(trial, end=Skipped(reason))
        trial = with_cores(trial, timed=False)
        if inspector and trial.ok:
            trial = inspector.before_run(trial)
        trial = call(trial)
    if inspector and (stage == "check" or trial.failure):
        return inspector.after_validation(trial)
    return trial


def look_ahead(trial: Trial) -> None:
    """Start the fork server that the stage `run` will need. Whatever goes wrong here does so again there."""
    if trial.ok and trial.executable and trial.imported and trial.imported.inputs:
        with suppress(StageFailed, Skipped, AbreastError, OSError):
            step = trial.benchmark.engine.load(trial.benchmark, trial.executable.program, trial.imported.inputs)
            _builder(trial, "run").start_server(step)


def call(trial: Trial) -> Trial:
    """The stage `run`, for the first time or again."""

    def run(builder: StepBuilder) -> Trial:
        assert trial.executable is not None and trial.imported is not None
        outputs = stages.run(trial.benchmark, trial.executable.program, trial.imported.script, builder)
        return with_metrics(replace(trial, outputs=outputs), outputs.metrics)

    return attempt(trial, "run", run)


def attempt(trial: Trial, stage: Stage, work: Callable[[StepBuilder], Trial]) -> Trial:
    """What `work` gives, at this stage. If it raises, the trial has ended there. One that had ended stays as it is."""
    if not trial.ok:
        return trial
    builder = _builder(trial, stage)
    try:
        trial = work(builder)
    except Skipped as skip:
        trial = replace(trial, end=skip)
    except WrongOutputs as wrong:
        trial = replace(trial, end=wrong, checked=wrong.checked, right=wrong.right)
    except StageFailed as failure:
        trial = failed(trial, failure)
    except (MachineError, OSError) as error:
        trial = failed(trial, StageFailed(str(error), machine_fault=True))
    except AbreastError as error:
        trial = failed(trial, StageFailed(str(error)))
    return replace(trial, stage=stage, facts={**trial.facts, **builder.facts})


def _builder(trial: Trial, stage: Stage) -> StepBuilder:
    """An import and a reference read the model as its source gave it, and all else what the import made of it."""
    if stage in ("import", "check") and trial.model:
        return trial.builder(trial.model.program)
    return trial.builder(trial.imported.program if trial.imported else None)


def failed(trial: Trial, failure: StageFailed) -> Trial:
    written = [trial.side.home, trial.side.checkout.path, places.root(), Path(tempfile.gettempdir())]
    return replace(trial, end=faults.diagnose(failure, written))


def with_cores(trial: Trial, timed: bool) -> Trial:
    if trial.ok:
        try:
            stages.insist_on_cores(trial.benchmark, timed)
        except Skipped as skip:
            return replace(trial, end=skip)
    return trial


def with_metrics(trial: Trial, metrics: Mapping[str, Metric]) -> Trial:
    return replace(trial, metrics={**trial.metrics, **{("", name): metric for name, metric in metrics.items()}})


def with_facts(trial: Trial, facts: Mapping[str, str]) -> Trial:
    return replace(trial, facts={**trial.facts, **facts})
