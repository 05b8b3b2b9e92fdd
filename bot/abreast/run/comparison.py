"""One benchmark on both sides."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from abreast.api import StageFailed
from abreast.run import driver
from abreast.run.faults import SuspectedFault
from abreast.run.trial import Trial
from abreast.schema.results import Metric


@dataclass(frozen=True)
class Comparison:
    head: Trial
    base: Trial | None = None
    incomparable: str | None = None

    @property
    def id(self) -> str:
        return self.head.benchmark.id

    @property
    def working_base(self) -> Trial | None:
        return self.base if self.base and self.base.ok else None

    def each(self, change: Callable[[Trial], Trial]) -> "Comparison":
        return replace(self, head=change(self.head), base=change(self.base) if self.base else None)


def validated(comparison: Comparison) -> Comparison:
    """Run and check both sides, on the same inputs if they have the same shapes. The caller holds the device."""
    head, incomparable = comparison.head, None
    base = driver.advance(comparison.base, "check") if comparison.base else None
    if base and base.ok and head.ok:
        assert base.imported and base.imported.inputs and head.imported and head.imported.inputs
        if base.imported.shapes != head.imported.shapes:
            incomparable = f"The inputs changed from {base.imported.shapes} to {head.imported.shapes}."
        elif base.imported.inputs.digest != head.imported.inputs.digest:
            base = driver.call(replace(base, imported=replace(base.imported, inputs=head.imported.inputs)))
    can_be_right = base is not None and base.ok and not incomparable
    return Comparison(driver.advance(head, "check", base if can_be_right else None), base, incomparable)


def with_one_compile_noted(comparison: Comparison) -> Comparison:
    """Where both sides got one product from the cache, its figures cannot differ."""
    before, after = comparison.base and comparison.base.executable, comparison.head.executable
    if not before or not after or after.key is None or before.key != after.key:
        return comparison

    def noted(trial: Trial) -> Trial:
        own = trial.metrics_of("")
        return driver.with_metrics(trial, {name: own[name].model_copy(update={"identical": True}) for name in own})

    return comparison.each(noted)


def is_identical(comparison: Comparison) -> bool:
    """Whether a call runs the same bytes in the same way on both sides."""
    base, head = comparison.working_base, comparison.head
    if base is None or base.outputs is None or head.outputs is None:
        return False
    key = head.outputs.loadable.key()
    return key is not None and key == base.outputs.loadable.key()


def as_identical(comparison: Comparison) -> Comparison:
    untimed = {"latency": Metric(unit="ms", samples=[], kind="paired", identical=True)}
    return comparison.each(lambda trial: driver.with_metrics(replace(trial, stage="measure"), untimed))


def with_the_runner_cleared(comparison: Comparison) -> Comparison:
    """What one side lacked is its own failure, if the other side passed on the same runner."""
    head, base = comparison.head, comparison.base
    if base and base.ok:
        return replace(comparison, head=_as_its_own(head))
    # A base that ran once and then did not was unlucky. Calling it broken would excuse head from a comparison.
    if base and head.ok and base.stage != "measure":
        return replace(comparison, base=_as_its_own(base))
    return comparison


def _as_its_own(trial: Trial) -> Trial:
    if isinstance(trial.end, SuspectedFault):
        return replace(trial, end=StageFailed(str(trial.end), trial.end.log, trial.end.commands))
    return trial
