"""One benchmark on both sides."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from abreast.api import StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.run import driver
from abreast.run.checks import changes, own, with_base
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
    def benchmarks(self) -> list[AnyBenchmark]:
        return [trial.benchmark for trial in (self.base, self.head) if trial]

    @property
    def working_base(self) -> Trial | None:
        return self.base if self.base and self.base.ok else None

    def each(self, change: Callable[[Trial], Trial]) -> "Comparison":
        return replace(self, head=change(self.head), base=change(self.base) if self.base else None)


def validated(comparison: Comparison) -> Comparison:
    """Run and check each side, and then head against base. The caller holds the device."""
    base = driver.advance(comparison.base, "check") if comparison.base else None
    return held_to_base(Comparison(driver.advance(comparison.head, "check"), base))


def held_to_base(comparison: Comparison) -> Comparison:
    """A difference that the model's definition does not explain goes into `checked.differs`, and ends nothing yet."""
    head, base = comparison.head, comparison.base
    if base is None:
        return comparison
    if not head.ok:
        return replace(comparison, head=changes.beyond_a_shared_failure(head, base))
    incomparable = with_base.other_inputs(head, base)
    if not incomparable:
        base = with_base.on_heads_inputs(head, base)
    if own.is_held_to_base(head.benchmark):
        head = driver.attempt(head, "check", lambda _builder: changes.against_base(head, base))
    return Comparison(head, base, incomparable if base.ok else None)


def differs(comparison: Comparison) -> str | None:
    head = comparison.head
    return head.checked.differs if head.ok and head.checked else None


def with_its_difference_refused(comparison: Comparison) -> Comparison:
    if problem := differs(comparison):
        return replace(comparison, head=replace(comparison.head, stage="check", end=StageFailed(problem)))
    return comparison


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
    metric = Metric(unit="ms", samples=[], kind="paired", identical=True)
    untimed = dict.fromkeys(comparison.head.benchmark.timed_metrics, metric)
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
