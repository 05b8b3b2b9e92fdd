"""The stage `measure`: fresh pairs of processes until the answer is clear or the time is spent."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from abreast.api import StageFailed
from abreast.sides.side import Side
from abreast.timing import locks, stopping
from abreast.timing.calls import CallSampler
from abreast.timing.runs import RunSampler
from abreast.timing.samplers import Contender, Sampler, Samples, SideFailed


class Measurement:
    """One benchmark's timing. It can be taken up again when other benchmarks leave time over."""

    def __init__(self, head: Contender, base: Contender | None, alpha: float, every_side: Collection[Side]) -> None:
        """A side that lacks this benchmark still holds idle fork servers, which may have to make room."""
        self.head, self.base = head, base
        self._working = [base, head] if base else [head]
        self._failures: dict[Contender, StageFailed] = {}
        self._elapsed = 0.0
        self._sampler: Sampler
        if head.figures is not None:
            self._sampler = RunSampler(self._working, alpha)
        else:
            self._sampler = CallSampler(self._working, alpha, every_side)

    @property
    def budget(self) -> float:
        return self._sampler.budget

    @property
    def seconds(self) -> float:
        """Those that are charged to the budget. Starting fork servers is not."""
        return self._elapsed - self._sampler.startup_seconds

    @property
    def is_undecided(self) -> bool:
        """Whether more time could still change the answer."""
        is_at_its_cap = (
            self._sampler.pairs >= stopping.MOST_PAIRS or self.seconds >= stopping.BUDGETS_IN_DOUBT * self.budget
        )
        return len(self._working) == 2 and not is_at_its_cap and not self._is_settled()

    def take(self, extra_seconds: float | None = None) -> None:
        """For its budget, or for this much longer than it has had."""
        with locks.reserve_for([contender.benchmark for contender in self._working]) as cores:
            self._take(cores, extra_seconds)
            if extra_seconds is None and len(self._working) == 2 and self._timed(self._sampler.starts_over, cores):
                self._take(cores, None)

    def _take(self, cores: Sequence[int], extra_seconds: float | None) -> None:
        sampler, start = self._sampler, self.seconds
        allowance = stopping.Allowance(sampler.is_automatic and extra_seconds is None)
        while self.head in self._working and not self._is_settled():
            spent, budget = self.seconds - start, self.budget
            if extra_seconds is not None:
                spent, budget = self.seconds, start + extra_seconds
            if not allowance.goes_on(sampler.pairs, self._series(), spent, budget):
                break
            self._timed(sampler.take_pair, cores)

    def _timed(self, work: Callable[[Sequence[Contender], Sequence[int]], bool | None], cores: Sequence[int]) -> bool:
        began = time.monotonic()
        try:
            return bool(work(self._working, cores))
        except SideFailed as failed:
            self._working.remove(failed.contender)
            self._failures[failed.contender] = failed.failure
            return False
        finally:
            self._elapsed += time.monotonic() - began

    def _series(self) -> list[stopping.Series]:
        if len(self._working) < 2 or self._sampler.pairs < stopping.FEWEST_PAIRS:
            return []
        return self._sampler.series(*self._working)

    def _is_settled(self) -> bool:
        if len(self._working) == 1:
            return self._sampler.pairs >= self._sampler.pairs_with_no_base
        return self._sampler.pairs >= stopping.FEWEST_PAIRS and stopping.is_settled(self._series())

    @property
    def head_has_failed(self) -> bool:
        return self.head in self._failures

    def was_cut_short(self, contender: Contender) -> bool:
        """Once head has failed, base's samples are of no use."""
        return self.head_has_failed and contender not in self._failures

    def samples(self, contender: Contender) -> Samples:
        """It raises the side's failure."""
        if contender in self._failures:
            raise self._failures[contender]
        found = self._sampler.samples(contender)
        if contender is not self.head:
            return found
        facts = {"measured for": f"{self._elapsed:.2f} s", "budget": f"{self.budget:.3g} s"}
        if self._sampler.startup_seconds:
            facts["of that, start-up"] = f"{self._sampler.startup_seconds:.2f} s"
        return replace(found, facts=found.facts | facts)
