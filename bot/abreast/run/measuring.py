"""The stage `measure`, for one comparison."""

from collections.abc import Collection
from dataclasses import replace

from abreast.build.builder import StepBuilder
from abreast.run import driver
from abreast.run.checks import last_call
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.schema.report import FIRST_TOKEN, PER_TOKEN
from abreast.sides.side import Side
from abreast.timing.measurement import Measurement
from abreast.timing.runs import of_an_own_timer
from abreast.timing.samplers import Contender
from abreast.worker import Loader, tensors
from abreast.worker.generation import Phase

PHASES: dict[str, Phase] = {FIRST_TOKEN: "prefill", PER_TOKEN: "decode"}

_OF_A_PHASE = ("measured for", "gpu clock", "throttled pairs dropped")


class Timing:
    """A comparison whose head has passed its check, and the samples that have been taken of it."""

    def __init__(self, comparison: Comparison, alpha: float, every_side: Collection[Side]) -> None:
        """Each phase of a language model is measured apart, with a budget of its own."""
        self._before = comparison.each(lambda trial: driver.with_cores(trial, timed=True))
        self.measurements: list[Measurement] = []
        head, base = self._before.head, self._before.working_base
        if not head.ok:
            return
        if base and _method(base) != _method(head):
            self._before = replace(self._before, incomparable="The sides are timed in different ways.")
            base = None
        metrics = head.benchmark.timed_metrics
        for metric in metrics:
            other = _contender(base, metric) if base else None
            self.measurements.append(Measurement(_contender(head, metric), other, alpha / len(metrics), every_side))

    def take(self) -> Comparison:
        for done, measurement in enumerate(self.measurements, 1):
            measurement.take()
            if measurement.head_has_failed:  # No later phase could change that.
                del self.measurements[done:]
                break
        return self.so_far()

    def so_far(self) -> Comparison:
        head, base = self._before.head, self._before.base
        for measurement in self.measurements:
            head = _measured(head, measurement, measurement.head)
            if base and measurement.base:
                base = _measured(base, measurement, measurement.base)
        return replace(self._before, head=head, base=base)


def _method(trial: Trial) -> tuple[list[str], bool]:
    return trial.benchmark.timed_metrics, _own_timer(trial) is None


def _own_timer(trial: Trial) -> Loader | None:
    assert trial.executable is not None and trial.imported is not None
    return trial.benchmark.engine.own_timer(trial.benchmark, trial.executable.program, trial.imported.script[0])


def _contender(trial: Trial, metric: str) -> Contender:
    assert trial.outputs is not None and trial.executable is not None and trial.imported is not None
    loadable, figures = trial.outputs.loadable, trial.outputs.figures
    loader, prompts = loadable.step.work, 1
    if metric in PHASES:
        prompts = tensors.load(trial.imported.script[0].path)[0].shape[0]
        program = replace(trial.executable.program, phase=PHASES[metric])
        loader = trial.benchmark.engine.load(trial.benchmark, program, trial.imported.script[0]).work
    elif timer := _own_timer(trial):
        loader, figures = timer, of_an_own_timer([])
    loadable = replace(loadable, step=replace(loadable.step, work=loader))
    outputs, check = trial.outputs, last_call.check_of(trial)
    return Contender(loadable, outputs.peak_memory, figures, check, metric, outputs.peak_device_memory, prompts)


def _measured(trial: Trial, measurement: Measurement, contender: Contender) -> Trial:
    if measurement.was_cut_short(contender):
        return trial

    def measure(builder: StepBuilder) -> Trial:
        samples = measurement.samples(contender)
        builder.facts |= samples.facts
        if contender.metric == FIRST_TOKEN:  # The next phase's take their plain names.
            builder.facts |= {f"{name} (prefill)": samples.facts[name] for name in _OF_A_PHASE if name in samples.facts}
        return replace(trial, metrics={**trial.metrics, **samples.metrics})

    return driver.attempt(trial, "measure", measure)
