"""One pair of fresh processes, timed in alternation."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import TypeVar

from abreast.api import StageFailed
from abreast.schema.results import Batches
from abreast.sides.processes import Worker
from abreast.sides.servers import Slot
from abreast.timing import placement
from abreast.timing.samplers import Contender, SideFailed
from abreast.timing.schedule import Rounds
from abreast.worker.requests import Request, SaveLastCall, TellUsage, TimeBatch, WarmUp

Reply = TypeVar("Reply")

_FEWEST_WARM_CALLS, _MOST_WARM_CALLS = 3, 6


@dataclass(frozen=True)
class Sample:
    """What one process gave, or several instances together."""

    batches: Batches
    usage: dict[str, tuple[float, str]]
    cores: str
    problem: str | None = None  # What was wrong with the last call.

    @property
    def milliseconds(self) -> float:
        return (sum(self.batches.wall) - sum(self.batches.queued)) / sum(self.batches.calls) / 1e6


def time_together(
    contenders: Sequence[Contender],
    cores: Sequence[int],
    random: Random,
    slot: Slot,
    rounds: Callable[[float, float], Rounds],
) -> list[Sample]:
    """Load the sides in the order given, then let them take turns. `rounds` gets a call's time, and the loading's."""
    for contender in contenders:
        contender.loadable.side.servers.get(contender.loadable.sandbox.server, slot)  # New ones start side by side.
    # A varying number of calls moves the timed ones along any cycle that the model has.
    warm_calls = random.randint(_FEWEST_WARM_CALLS, _MOST_WARM_CALLS)
    with ExitStack() as stack:
        sides = [_Instances(contender, cores, slot, warm_calls, stack) for contender in contenders]
        plan = rounds(max(side.call_ns for side in sides), sum(side.setup_ns for side in sides))
        for side in sides[:-1]:
            side.time(1, keep=False)  # Loading the other side has emptied the processor's caches.
        for _ in range(plan.batches // 2):
            order = random.sample(sides, len(sides))
            for side in (*order, *reversed(order)):
                side.time(plan.calls)
        return [side.finish() for side in sides]


class _Instances:
    """One side's workers: one for each instance, each on cores of its own."""

    def __init__(
        self, contender: Contender, cores: Sequence[int], slot: Slot, warm_calls: int, stack: ExitStack
    ) -> None:
        self._contender, self._batches = contender, Batches(calls=[], wall=[], queued=[])
        self._workers: list[Worker] = []
        loadable, variant = contender.loadable, contender.benchmark.variant
        with self._awake():
            for allowed in placement.divide(cores, variant, placement.topology()):
                self._workers.append(stack.enter_context(loadable.fork(allowed, slot)))
            began = time.perf_counter_ns()
            own_cores = placement.own_cores(cores, variant, placement.topology())
            self._ask([loadable.request(own, instance) for instance, own in enumerate(own_cores)])
            self.call_ns = max(self._ask_each(WarmUp(warm_calls)))
        self.setup_ns = time.perf_counter_ns() - began

    def time(self, calls: int, keep: bool = True) -> None:
        with self._awake():
            replies = self._ask_each(TimeBatch(calls))
        if keep:
            self._batches.calls.append(calls)
            self._batches.wall.append(round(fmean(wall for wall, _ in replies)))
            self._batches.queued.append(round(fmean(queued for _, queued in replies)))

    def finish(self) -> Sample:
        with self._awake():
            usages = self._ask_each(TellUsage())
        figures = {}
        for metric, (_, unit) in usages[0].figures.items():
            values = [usage.figures[metric][0] for usage in usages]
            figures[metric] = (sum(values) if unit == "B" else fmean(values), unit)
        cores = placement.describe([usage.cores for usage in usages], placement.topology())
        return Sample(self._batches, figures, cores, self._problem())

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
