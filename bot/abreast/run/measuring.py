"""The stage `measure`, for one comparison."""

from collections.abc import Collection
from dataclasses import replace

from abreast.build.builder import StepBuilder
from abreast.run import driver
from abreast.run.checks import last_call
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.sides.side import Side
from abreast.timing.measurement import Measurement
from abreast.timing.samplers import Contender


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

    def take(self, extra_seconds: float | None = None) -> Comparison:
        """For its budget, or for this much longer than it has had."""
        measurement, before = self.measurement, self._before
        if measurement is None:
            return before
        measurement.take(extra_seconds)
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
