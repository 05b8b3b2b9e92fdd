"""One pair of fresh processes, timed in alternation."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from random import Random
from statistics import fmean

from abreast.run import placement
from abreast.run.attempt import Attempt, wire
from abreast.run.schedule import Parent, Rounds
from abreast.run.workers import Worker, WorkerError
from abreast.schema.results import Batches

_FEWEST_WARM_CALLS, _MOST_WARM_CALLS = 3, 6


@dataclass
class Sample:
    """What one process gave, or several instances together."""

    batches: Batches = field(default_factory=lambda: Batches(calls=[], wall=[], queued=[]))
    usage: dict[str, tuple[float, str]] = field(default_factory=dict)

    @property
    def milliseconds(self) -> float:
        return (sum(self.batches.wall) - sum(self.batches.queued)) / sum(self.batches.calls) / 1e6


class SideError(Exception):
    """Which side failed while being timed."""

    def __init__(self, attempt: Attempt, error: WorkerError) -> None:
        self.attempt, self.error = attempt, error


def time_together(
    attempts: Sequence[Attempt],
    cores: Sequence[int],
    random: Random,
    parent: Parent,
    rounds: Callable[[float, float], Rounds],
) -> list[Sample]:
    """Load the sides in the order given, then let them take turns. `rounds` gets a call's time, and the loading's."""
    for attempt in attempts:
        attempt.server(attempt.running, parent)  # New ones start side by side.
    # A varying number of calls moves the timed ones along any cycle that the model has.
    warm_calls = random.randint(_FEWEST_WARM_CALLS, _MOST_WARM_CALLS)
    with ExitStack() as stack:
        teams = [_Team(attempt, cores, parent, warm_calls, stack) for attempt in attempts]
        setup = sum(team.setup_ns for team in teams)
        plan = rounds(max(team.call_ns for team in teams), setup)
        for team in teams[:-1]:
            team.time(1, keep=False)  # Loading the other side has emptied the processor's caches.
        for _ in range(plan.batches // 2):
            order = random.sample(teams, len(teams))
            for team in (*order, *reversed(order)):
                team.time(plan.calls)
        return [team.finish() for team in teams]


class _Team:
    """One side's workers: one for each instance, each on cores of its own."""

    def __init__(
        self, attempt: Attempt, cores: Sequence[int], parent: Parent, warm_calls: int, stack: ExitStack
    ) -> None:
        self._attempt, self._sample = attempt, Sample()
        self._workers: list[Worker] = []
        with self._awake():
            variant, job = attempt.benchmark.variant, wire(attempt.running_job)
            for allowed in placement.divide(cores, variant, placement.topology()):
                self._workers.append(stack.enter_context(attempt.fork(attempt.running, allowed, parent)))
            began = time.perf_counter_ns()
            for worker, own in zip(
                self._workers, placement.own_cores(cores, variant, placement.topology()), strict=True
            ):
                worker.send("ready", job=job | {"options": job["options"] | {"own-cores": own}}, at_least=warm_calls)
            self.call_ns = max(worker.receive()["call"] for worker in self._workers)
        self.setup_ns = time.perf_counter_ns() - began

    def time(self, calls: int, keep: bool = True) -> None:
        with self._awake():
            for worker in self._workers:
                worker.send("time", calls=calls)
            replies = [worker.receive() for worker in self._workers]
        if not keep:
            return
        self._sample.batches.calls.append(calls)
        self._sample.batches.wall.append(round(fmean(reply["wall"] for reply in replies)))
        self._sample.batches.queued.append(round(fmean(reply["queued"] for reply in replies)))

    def finish(self) -> Sample:
        with self._awake():
            replies = [worker.ask("usage") for worker in self._workers]
        usages, cores = [reply["usage"] for reply in replies], [reply["cores"] for reply in replies]
        self._attempt.facts["ran on cores"] = placement.describe(cores, placement.topology())
        for metric, (_, unit) in usages[0].items():
            values = [usage[metric][0] for usage in usages]
            self._sample.usage[metric] = (sum(values) if unit == "B" else fmean(values), unit)
        return self._sample

    @contextmanager
    def _awake(self) -> Iterator[None]:
        for worker in self._workers:
            worker.pause(False)
        try:
            yield
        except WorkerError as error:
            raise SideError(self._attempt, error) from None
        for worker in self._workers:
            worker.pause(True)
