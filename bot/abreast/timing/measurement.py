"""The stage `measure`: fresh pairs of processes until the answer is clear or the time is spent."""

import time
from collections.abc import Collection
from dataclasses import replace

from abreast.api import StageFailed
from abreast.sides.side import Side
from abreast.timing import locks, schedule
from abreast.timing.calls import CallSampler
from abreast.timing.runs import RunSampler
from abreast.timing.samplers import Contender, Sampler, Samples, SideFailed, budget_of


class Measurement:
    """One benchmark's timing. It can be taken up again when other benchmarks leave time over."""

    def __init__(self, head: Contender, base: Contender | None, alpha: float, every_side: Collection[Side]) -> None:
        """A side that lacks this benchmark still holds idle fork servers, which may have to make room."""
        self.head, self.base = head, base
        self._working = [base, head] if base else [head]
        self._failures: dict[Contender, StageFailed] = {}
        self.seconds = 0.0
        self.budget = budget_of([contender.benchmark for contender in self._working])
        self._sampler: Sampler
        if head.benchmark.engine.measures_itself:
            self._sampler = RunSampler(alpha)
        else:
            self._sampler = CallSampler(self._working, alpha, self.budget, every_side)

    @property
    def is_undecided(self) -> bool:
        """Whether more time could still change the answer."""
        if len(self._working) < 2 or self._sampler.pairs >= schedule.MOST_PAIRS:
            return False
        return not self._sampler.is_settled(self._working)

    def take(self, seconds: float) -> None:
        with locks.reserve_for([contender.benchmark for contender in self._working]) as cores:
            began = time.monotonic()
            while self.head in self._working and not self._sampler.is_settled(self._working):
                if schedule.is_spent(self._sampler.pairs, began + seconds - time.monotonic()):
                    break
                try:
                    self._sampler.take_pair(self._working, cores)
                except SideFailed as failed:
                    self._working.remove(failed.contender)
                    self._failures[failed.contender] = failed.failure
            self.seconds += time.monotonic() - began

    def was_cut_short(self, contender: Contender) -> bool:
        """Once head has failed, base's samples are of no use."""
        return self.head in self._failures and contender not in self._failures

    def samples(self, contender: Contender) -> Samples:
        """It raises the side's failure."""
        if contender in self._failures:
            raise self._failures[contender]
        found = self._sampler.samples(contender)
        if contender is self.head:
            found = replace(found, facts=found.facts | {"measured for": f"{self.seconds:.2f} s"})
        return found
