"""Base, set up when a benchmark first needs it. A job that only validates needs it only once head has failed."""

from collections.abc import Callable
from functools import cached_property

from abreast import terminal
from abreast.compare.paired import REPORT_RISK
from abreast.run import locks
from abreast.run.attempt import Attempt
from abreast.run.build import build
from abreast.run.comparison import Comparison
from abreast.run.measure import Measurement
from abreast.run.selection import Selection
from abreast.run.side import Side
from abreast.run.validate import validate


class BaseOnDemand:
    def __init__(self, selection: Selection, set_up: Callable[[], Side | None]) -> None:
        self._selection, self._set_up = selection, set_up

    @cached_property
    def _side(self) -> Side | None:
        return self._set_up()

    def attach(self, comparison: Comparison) -> Attempt | None:
        """Give the comparison a fresh base. None if it has one already, or if base lacks it or cannot be set up."""
        benchmark = self._selection.on_base(comparison.head.benchmark)
        if comparison.base or benchmark is None or self._side is None:
            return None
        comparison.base = Attempt(benchmark, self._side)
        return comparison.base

    def validate(self, comparison: Comparison) -> None:
        """The caller holds the device."""
        if base := self.attach(comparison):
            with terminal.activity(f"Running {comparison.head.benchmark.id} on base"):
                build(base)
                validate(base, None)

    def run(self, comparison: Comparison) -> None:
        """Validate base, and time it too if that is where head failed. Head does not run again."""
        head = comparison.head
        with locks.reserve(0, locks.devices_of(head.benchmark)):
            self.validate(comparison)
        if head.stage == "measure" and (base := comparison.working_base):
            Measurement(base, None, REPORT_RISK, [head.side, base.side]).take(base.benchmark.options.budget)
