"""One side's processes in a pair."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

from abreast.api import StageFailed
from abreast.schema.results import Batches
from abreast.sides.processes import Worker
from abreast.sides.servers import Slot
from abreast.timing import placement
from abreast.timing.samplers import Contender, SideFailed
from abreast.worker.requests import OnlyComputes, Request, SaveLastCall, ShareTheCore, TellUsage, TimeBatch, WarmUp
from abreast.worker.stopwatch import Timed

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Conditions:
    """What is the same for both processes of a pair."""

    cores: Sequence[int]
    slot: Slot
    warm_calls: int
    quiet_heap: bool


@dataclass(frozen=True)
class Sample:
    """What one process gave, or several instances together."""

    batches: Batches
    usage: dict[str, tuple[float, str]]
    cores: str
    heap: str
    call_times: list[int]
    startup_seconds: float  # The wait for its fork server.
    problem: str | None = None  # What was wrong with the last call.

    @property
    def milliseconds(self) -> float:
        return sum(self.batches.net) / sum(self.batches.calls) / 1e6


def as_batches(calls: list[int], timed: Sequence[Timed]) -> Batches:
    """While one thread waits for its core, the others spin, and the call is that much longer.

    A wait that every batch has may be the model's own doing, as with two threads on one core. So only what a batch
    has beyond the usual is put down to other programs.
    """
    usual = round(median(batch.stalled for batch in timed))
    queued = [max(batch.queued, batch.stalled - usual) for batch in timed]
    return Batches(calls=calls, wall=[batch.wall for batch in timed], queued=queued)


def shares_of(contender: Contender, conditions: Conditions) -> list[Sequence[int]]:
    return placement.divide(conditions.cores, placement.demand_of(contender.benchmark), placement.topology())


class Instances:
    """One worker for each instance, each on cores of its own. They are stopped whenever they have nothing to do.

    A method that begins with `begin` gives a function that waits for the work to end.
    """

    def __init__(self, contender: Contender, conditions: Conditions, stack: ExitStack, spare: int | None) -> None:
        """With a `spare` core, the one instance starts there."""
        self._contender, self._conditions, self._spare = contender, conditions, spare
        self._calls: list[int] = []
        self._timed: list[Timed] = []
        self._workers: list[Worker] = []
        self.call_ns = 0.0
        began = time.monotonic()
        try:
            for allowed in shares_of(contender, conditions) if spare is None else [[spare]]:
                self._workers.append(stack.enter_context(contender.loadable.fork(allowed, conditions.slot)))
        except StageFailed as failure:
            raise SideFailed(contender, failure) from None
        self._startup_seconds = time.monotonic() - began

    def begin_loading(self) -> Callable[[], object]:
        loadable = self._contender.loadable
        own_cores = placement.own_cores(self._conditions.cores, loadable.benchmark.variant, placement.topology())
        return self._begin([loadable.request(own, instance) for instance, own in enumerate(own_cores)])

    def begin_warming_up(self) -> Callable[[], None]:
        conditions, on_cpu = self._conditions, self._contender.benchmark.device == "cpu"
        replies = self._begin([WarmUp(conditions.warm_calls, on_cpu, conditions.quiet_heap)] * len(self._workers))

        def wait() -> None:
            self.call_ns = max(replies())

        return wait

    def leave_the_spare_core(self) -> None:
        if self._spare is not None:
            [[core]] = shares_of(self._contender, self._conditions)
            self._workers[0].move(self._spare, core)

    def fill_the_caches(self) -> None:
        self._ask_each(TimeBatch(1))

    def begin_timing(self, calls: int) -> Callable[[], None]:
        replies = self._begin([TimeBatch(calls)] * len(self._workers))

        def wait() -> None:
            self._timed.append(Timed(*(round(fmean(column)) for column in zip(*replies(), strict=True))))
            self._calls.append(calls)

        return wait

    def call_times(self) -> list[float]:
        """The nanoseconds of a call in each batch so far."""
        return [(timed.wall - timed.queued) / calls for timed, calls in zip(self._timed, self._calls, strict=True)]

    def only_computes(self) -> bool:
        return all(self._ask_each(OnlyComputes()))

    def share_the_core(self) -> None:
        """What it has timed so far is dropped."""
        self._ask_each(ShareTheCore())
        self._calls, self._timed = [], []

    def finish(self) -> Sample:
        usages = self._ask_each(TellUsage())
        figures = {}
        for metric, (_, unit) in usages[0].figures.items():
            values = [usage.figures[metric][0] for usage in usages]
            figures[metric] = (sum(values) if unit == "B" else fmean(values), unit)
        cores = placement.describe([usage.cores for usage in usages], placement.topology())
        call_times = [nanoseconds for usage in usages for nanoseconds in usage.call_times]
        batches = as_batches(self._calls, self._timed)
        return Sample(batches, figures, cores, usages[0].heap, call_times, self._startup_seconds, self._problem())

    def _problem(self) -> str | None:
        check = self._contender.last_call
        if check is None:
            return None
        with tempfile.TemporaryDirectory(dir=self._contender.loadable.side.home) as folder:
            files = [Path(folder, str(instance)) for instance in range(len(self._workers))]
            self._begin([SaveLastCall(check.inputs, file) for file in files])()
            return next(filter(None, map(check.problem, files)), None)

    def _ask_each(self, request: Request[Reply]) -> list[Reply]:
        return self._begin([request] * len(self._workers))()

    def _begin(self, requests: Sequence[Request[Reply]]) -> Callable[[], list[Reply]]:
        asked = list(zip(self._workers, requests, strict=True))
        for worker, request in asked:
            worker.pause(False)
            worker.send(request)

        def wait() -> list[Reply]:
            try:
                replies = [worker.receive(request) for worker, request in asked]
            except StageFailed as failure:
                raise SideFailed(self._contender, failure) from None
            for worker in self._workers:
                worker.pause(True)
            return replies

        return wait
