"""One pair of fresh processes, timed in alternation."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import TypeVar

from abreast.api import StageFailed
from abreast.schema.results import Batches
from abreast.sides.processes import Worker
from abreast.sides.servers import Slot
from abreast.timing import placement
from abreast.timing.samplers import Contender, SideFailed
from abreast.timing.schedule import Rounds
from abreast.worker.requests import Request, SaveLastCall, TellUsage, TimeBatch, WarmUp
from abreast.worker.stopwatch import Timed

Reply = TypeVar("Reply")

_CALL_THAT_FILLS_THE_CACHES_NS = 20e6  # A longer one finds the other side's data there on every turn.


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
        return (sum(self.batches.wall) - sum(self.batches.queued)) / sum(self.batches.calls) / 1e6


def time_together(
    contenders: Sequence[Contender], conditions: Conditions, random: Random, rounds: Callable[[float, float], Rounds]
) -> list[Sample]:
    """Load the sides in the order given, then let them take turns. `rounds` gets a call's time, and the loading's."""
    for loadable in (contender.loadable for contender in contenders):
        loadable.side.servers.get(loadable.sandbox.server, conditions.slot)  # New ones start side by side.
    with ExitStack() as stack:
        # Both fork before either loads, so that no server is still starting while the first side warms up.
        sides = [_Instances(contender, conditions, stack) for contender in contenders]
        for side in sides:
            side.load()
        plan = rounds(max(side.call_ns for side in sides), sum(side.setup_ns for side in sides))
        for side in sides[:-1]:
            if side.call_ns < _CALL_THAT_FILLS_THE_CACHES_NS:
                side.time(1, keep=False)  # Loading the other side has emptied the processor's caches.
        for _ in range(plan.batches // 2):
            order = random.sample(sides, len(sides))
            for side in (*order, *reversed(order)):
                side.time(plan.calls)
        return [side.finish() for side in sides]


def as_batches(calls: list[int], timed: Sequence[Timed]) -> Batches:
    """While one thread waits for its core, the others spin, and the call is that much longer.

    A wait that every batch has may be the model's own doing, as with two threads on one core. So only what a batch
    has beyond the usual is put down to other programs.
    """
    usual = round(median(batch.stalled for batch in timed))
    queued = [max(batch.queued, batch.stalled - usual) for batch in timed]
    return Batches(calls=calls, wall=[batch.wall for batch in timed], queued=queued)


class _Instances:
    """One side's workers: one for each instance, each on cores of its own."""

    def __init__(self, contender: Contender, conditions: Conditions, stack: ExitStack) -> None:
        self._contender, self._conditions = contender, conditions
        self._calls: list[int] = []
        self._timed: list[Timed] = []
        self._workers: list[Worker] = []
        self.call_ns = self.setup_ns = 0.0
        began = time.monotonic()
        try:
            for allowed in placement.divide(conditions.cores, contender.benchmark.variant, placement.topology()):
                self._workers.append(stack.enter_context(contender.loadable.fork(allowed, conditions.slot)))
        except StageFailed as failure:
            raise SideFailed(contender, failure) from None
        self._startup_seconds = time.monotonic() - began

    def load(self) -> None:
        loadable, benchmark, conditions = self._contender.loadable, self._contender.benchmark, self._conditions
        began = time.perf_counter_ns()
        with self._awake():
            own_cores = placement.own_cores(conditions.cores, benchmark.variant, placement.topology())
            self._ask([loadable.request(own, instance) for instance, own in enumerate(own_cores)])
            warm_up = WarmUp(conditions.warm_calls, benchmark.device == "cpu", conditions.quiet_heap)
            self.call_ns = max(self._ask_each(warm_up))
        self.setup_ns = time.perf_counter_ns() - began

    def time(self, calls: int, keep: bool = True) -> None:
        with self._awake():
            replies = self._ask_each(TimeBatch(calls))
        if keep:
            self._calls.append(calls)
            self._timed.append(Timed(*(round(fmean(column)) for column in zip(*replies, strict=True))))

    def finish(self) -> Sample:
        with self._awake():
            usages = self._ask_each(TellUsage())
        figures = {}
        for metric, (_, unit) in usages[0].figures.items():
            values = [usage.figures[metric][0] for usage in usages]
            figures[metric] = (sum(values) if unit == "B" else fmean(values), unit)
        cores = placement.describe([usage.cores for usage in usages], placement.topology())
        call_times = [nanoseconds for usage in usages for nanoseconds in usage.call_times]
        heap = usages[0].heap
        return Sample(
            as_batches(self._calls, self._timed),
            figures,
            cores,
            heap,
            call_times,
            self._startup_seconds,
            self._problem(),
        )

    def _problem(self) -> str | None:
        check = self._contender.last_call
        if check is None:
            return None
        with tempfile.TemporaryDirectory(dir=self._contender.loadable.side.home) as folder:
            files = [Path(folder, str(instance)) for instance in range(len(self._workers))]
            with self._awake():
                self._ask([SaveLastCall(check.inputs, file) for file in files])
            return next(filter(None, map(check.problem, files)), None)

    def _ask_each(self, request: Request[Reply]) -> list[Reply]:
        return self._ask([request] * len(self._workers))

    def _ask(self, requests: Sequence[Request[Reply]]) -> list[Reply]:
        """The instances work at the same time."""
        asked = list(zip(self._workers, requests, strict=True))
        for worker, request in asked:
            worker.send(request)
        return [worker.receive(request) for worker, request in asked]

    @contextmanager
    def _awake(self) -> Iterator[None]:
        for worker in self._workers:
            worker.pause(False)
        try:
            yield
        except StageFailed as failure:
            raise SideFailed(self._contender, failure) from None
        for worker in self._workers:
            worker.pause(True)
