"""One benchmark on both sides, and what need not be measured of it."""

from dataclasses import dataclass

from abreast.run.attempt import Attempt
from abreast.run.faults import SuspectedFaultError
from abreast.run.workers import WorkerError
from abreast.schema.results import Metric


@dataclass
class Comparison:
    head: Attempt
    base: Attempt | None
    incomparable: str | None = None

    @property
    def attempts(self) -> list[Attempt]:
        return [self.head, self.base] if self.base else [self.head]

    @property
    def working_base(self) -> Attempt | None:
        return self.base if self.base and self.base.ok else None

    @property
    def identical(self) -> bool:
        """Whether a call runs the same bytes on both sides."""
        base = self.working_base
        return bool(base and base.fingerprint and base.fingerprint == self.head.fingerprint)

    def note_one_compile(self) -> None:
        """Where both sides got one product from the cache, its figures cannot differ."""
        names = [one.compiled and one.compiled.name for one in self.attempts]
        if len(names) == 2 and names[0] and names[0] == names[1]:
            for one in self.attempts:
                one.metrics = {
                    name: value.model_copy(update={"identical": True}) for name, value in one.metrics.items()
                }

    def skip_timing(self) -> None:
        for attempt in self.attempts:
            attempt.stage = "measure"
            attempt.metrics["latency"] = Metric(unit="ms", samples=[], kind="paired", identical=True)

    def clear_the_runner(self) -> None:
        """What one side lacked is its own failure, if the other side passed on the same runner."""
        if self.base is None:
            return
        if self.base.ok:
            _make_its_own(self.head)
        # A base that ran once and then did not was unlucky. Calling it broken would excuse head from a comparison.
        if self.head.ok and self.base.stage != "measure":
            _make_its_own(self.base)


def _make_its_own(attempt: Attempt) -> None:
    failure = attempt.failure
    if isinstance(failure, SuspectedFaultError):
        attempt.failure = WorkerError(str(failure), failure.log, failure.commands)
