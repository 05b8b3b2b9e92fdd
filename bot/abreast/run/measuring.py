"""The stage `measure`, for one comparison: its latency, and a compile time that looks changed."""

import shutil
import tempfile
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from abreast.build.builder import StepBuilder
from abreast.compare.stats import paired
from abreast.run import driver, stages
from abreast.run.checks import last_call
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.sides import machine
from abreast.sides.side import Side
from abreast.timing import locks, schedule
from abreast.timing.measurement import Measurement
from abreast.timing.samplers import Contender, budget_of
from abreast.worker.requests import Call

_COMPILE_TIME = "compile-time"
_BUDGETS_FOR_COMPILES = 6
_MOST_SLOWDOWN = 10  # A slower side is what is looked for, so it may take this much longer again.


class Timing:
    """A comparison whose head has passed its check, and the samples that have been taken of it."""

    def __init__(self, comparison: Comparison, alpha: float, every_side: Collection[Side]) -> None:
        self._before = comparison.each(lambda trial: driver.with_cores(trial, timed=True))
        self.measurement = None
        if self._before.head.ok:
            base = self._before.working_base
            self.measurement = Measurement(
                _contender(comparison.head), _contender(base) if base else None, alpha, every_side
            )

    def take(self, seconds: float | None = None) -> Comparison:
        """For this long at most, or else for its budget."""
        measurement, before = self.measurement, self._before
        if measurement is None:
            return before
        measurement.take(measurement.budget if seconds is None else seconds)
        base = before.base
        if base and measurement.base:
            base = _measured(base, measurement, measurement.base)
        return replace(before, head=_measured(before.head, measurement, measurement.head), base=base)


def _contender(trial: Trial) -> Contender:
    assert trial.outputs is not None
    return Contender(
        trial.outputs.loadable, trial.outputs.peak_memory, trial.outputs.figures, last_call.check_of(trial)
    )


def _measured(trial: Trial, measurement: Measurement, contender: Contender) -> Trial:
    if measurement.was_cut_short(contender):
        return trial

    def measure(builder: StepBuilder) -> Trial:
        samples = measurement.samples(contender)
        builder.facts |= samples.facts
        return replace(trial, metrics={**trial.metrics, **samples.metrics})

    return driver.attempt(trial, "measure", measure)


def compile_looks_changed(comparison: Comparison) -> bool:
    """Whether the first samples, which may be from the cache, are far enough apart to be worth more."""
    base, head = comparison.working_base, comparison.head
    if base is None or not head.ok:
        return False
    old, new = base.metrics_of("").get(_COMPILE_TIME), head.metrics_of("").get(_COMPILE_TIME)
    if old is None or new is None or new.identical:
        return False
    quicker, slower = sorted([old.samples[0], new.samples[0]])
    affordable = _seconds_for_compiles(base, head) / schedule.FEWEST_PAIRS / 2
    is_far = abs(new.samples[0] - old.samples[0]) >= _min_effect(base) * old.samples[0]
    return is_far and quicker <= affordable and slower <= affordable * _MOST_SLOWDOWN


def with_compiles_sampled(comparison: Comparison, alpha: float) -> Comparison:
    """The first samples chose this row, so they are no evidence for it. Fresh pairs replace them."""
    assert comparison.base is not None
    trials = [comparison.base, comparison.head]
    samples: list[list[float]] = [[], []]
    with locks.reserve(len(machine.cores())):
        end = time.monotonic() + _seconds_for_compiles(*trials)
        while not schedule.is_settled(samples[0], samples[1], alpha, _min_effect(trials[0])):
            pairs = len(samples[1])
            if schedule.is_spent(pairs, end - time.monotonic()):
                break
            for side in (1, 0) if pairs % 2 else (0, 1):
                again = _compiled_again(trials[side], samples[side])
                if not again.ok:
                    trials[side] = again
                    return replace(comparison, base=trials[0], head=trials[1])
    for side, trial in enumerate(trials):
        metric = trial.metrics_of("")[_COMPILE_TIME].model_copy(update={"samples": samples[side], "risk": alpha})
        trials[side] = driver.with_metrics(trial, {_COMPILE_TIME: metric})
    return replace(comparison, base=trials[0], head=trials[1])


def _compiled_again(trial: Trial, samples: list[float]) -> Trial:
    def compile_cold(builder: StepBuilder) -> Trial:
        if trial.executable and trial.executable.step:
            product = builder.perform_afresh(trial.executable.step)
            seconds, folder = product.value[_COMPILE_TIME], product.folder.path
        else:  # Loading compiles, unless it finds its cache filled.
            assert trial.outputs is not None
            folder = Path(tempfile.mkdtemp(dir=trial.side.home))
            called = stages.call_model(replace(trial.outputs.loadable, workspace=folder), Call(), {})
            seconds = called.evidence.compile_seconds or 0
        shutil.rmtree(folder)
        samples.append(seconds)
        return trial

    return driver.attempt(trial, "compile", compile_cold)


def _seconds_for_compiles(base: Trial, head: Trial) -> float:
    return budget_of([base.benchmark, head.benchmark]) * _BUDGETS_FOR_COMPILES


def _min_effect(base: Trial) -> float:
    return paired.min_effect_of(_COMPILE_TIME, base.benchmark.min_effect(_COMPILE_TIME))
