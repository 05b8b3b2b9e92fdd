"""The stage `measure`: fresh pairs of processes until the answer is clear or the time is spent."""

import math
import re
import time
from collections.abc import Collection
from random import Random

from abreast import terminal
from abreast.compare import paired
from abreast.run import locks, machine, placement, schedule
from abreast.run.attempt import Attempt, budget_of
from abreast.run.pair import Sample, SideError, time_together
from abreast.run.side import Side
from abreast.schema.results import Metric

_PROCESSES_WITH_NO_BASE = 8
_PAIRS_THAT_TELL_THE_NOISE = 8
_USABLE_MEMORY = 0.8
_ROOM_IN_PARENTS = 12  # Two start at once, and with transformers or CUDA each is several times the usual size.
_OUT_OF_MEMORY = re.compile(r"memory ran out|out.of.memory|MemoryError|RESOURCE_EXHAUSTED|alloc", re.IGNORECASE)


class Measurement:
    """One benchmark's timing. It can be taken up again when other benchmarks leave time over."""

    def __init__(self, head: Attempt, base: Attempt | None, risk: float, every_side: Collection[Side]) -> None:
        """A side that lacks this benchmark still holds idle parents, which may have to make room."""
        self.head, self._base, self._risk, self._every_side = head, base, risk, every_side
        self._keeps_parents = True
        self.seconds = 0.0
        self.budget = budget_of(self._sides)
        self._samples: dict[str, list[Sample]] = {"head": [], "base": []}
        self._random = Random(head.benchmark.id)
        self._memory = sum(one.footprint * one.benchmark.variant.instances for one in self._sides) / _USABLE_MEMORY
        self._in_turn = self._memory > machine.free_memory()

    @property
    def _sides(self) -> list[Attempt]:
        return [self._base, self.head] if self._base and self._base.ok else [self.head]

    @property
    def doubtful(self) -> bool:
        """Whether more time could still change the answer."""
        return self.head.ok and len(self._sides) == 2 and self._count < schedule.MOST_PAIRS and not self._settled

    @property
    def _count(self) -> int:
        return len(self._samples[self.head.side.name])

    @property
    def _settled(self) -> bool:
        if len(self._sides) == 1:
            return self._count >= _PROCESSES_WITH_NO_BASE
        base, head = ([sample.milliseconds for sample in self._samples[side]] for side in ("base", "head"))
        return schedule.is_settled(base, head, self._risk * schedule.RISK_SHARES["latency"], self._min_effect)

    @property
    def _min_effect(self) -> float:
        return paired.min_effect_of("latency", self._sides[0].benchmark.min_effect("latency"))

    def _rounds(self, call_ns: float, setup_ns: float) -> schedule.Rounds:
        earlier = [sample.batches for side in self._samples.values() for sample in side[-_PAIRS_THAT_TELL_THE_NOISE:]]
        return schedule.rounds(call_ns, setup_ns, self.budget, schedule.against_noise(earlier, self._min_effect))

    def take(self, seconds: float) -> None:
        for attempt in self._sides:
            attempt.need_cores(timed=True)
        if not self.head.ok:
            return
        devices = locks.devices_of(self.head.benchmark)
        count, best_first = placement.claim([one.benchmark.variant for one in self._sides], placement.topology())
        with locks.reserve(count, devices, best_first) as cores:
            began = time.monotonic()
            while self.head.ok and not self._settled:
                if schedule.is_spent(self._count, began + seconds - time.monotonic()):
                    break
                self._one_more(cores)
            self.seconds += time.monotonic() - began
        for attempt in self._sides if self.head.ok else []:
            attempt.stage = "measure"
            attempt.metrics |= self._metrics(attempt)
        self.head.facts["measured for"] = f"{self.seconds:.2f} s" + ", one side at a time" * self._in_turn

    def _one_more(self, cores: list[int]) -> None:
        # The side that is loaded first runs a little slower, so they take turns at that too.
        order = self._sides[:: -1 if self._count % 2 else 1]
        groups = [[one] for one in order] if self._in_turn else [order]
        benchmark = self.head.benchmark
        parent = schedule.parent_of(self._count, benchmark.engine, self.budget)
        self._free_parents(self._memory + _ROOM_IN_PARENTS * parent.megabytes * 1e6)
        try:
            samples = [
                sample for group in groups for sample in time_together(group, cores, self._random, parent, self._rounds)
            ]
        except SideError as failed:
            out_of_memory = _OUT_OF_MEMORY.search(str(failed.error))
            if out_of_memory and self._keeps_parents and self._free_parents(math.inf):
                terminal.log(f"{benchmark.id}: trying again with no idle parents, since beside them: {failed.error}")
                self._keeps_parents = False
            elif out_of_memory and self._count == 0 and len(groups[0]) == 2:
                # Each ran alone, so a GPU or a container cannot hold both.
                terminal.log(f"{benchmark.id}: the sides take turns, since together: {failed.error}")
                self._in_turn = True
            else:
                failed.attempt.stage = "measure"
                failed.attempt.fail(failed.error)
                failed.attempt.metrics.pop("latency", None)
            return
        for attempt, sample in zip(order, samples, strict=True):
            self._samples[attempt.side.name].append(sample)

    def _free_parents(self, wanted: float) -> int:
        """End idle parents until this many bytes are free. Gives how many ended."""
        ended = 0
        while not self._keeps_parents or machine.free_memory() < wanted:
            if not (now := sum(side.free_a_spare() for side in self._every_side)):
                break
            ended += now
        return ended

    def _metrics(self, attempt: Attempt) -> dict[str, Metric]:
        benchmark, samples = attempt.benchmark, self._samples[attempt.side.name]
        latency = Metric(
            unit="ms",
            samples=[sample.milliseconds for sample in samples],
            kind="paired",
            min_effect=benchmark.min_effect("latency"),
            risk=self._risk * schedule.RISK_SHARES["latency"],
            batches=[sample.batches for sample in samples],
        )
        at_once = benchmark.variant.instances * (benchmark.variant.batch_size or 1)
        rates: dict[str, tuple[float, str]] = {"throughput": (at_once, "samples")}
        if rate := benchmark.options.rate:
            rates["rate"] = (at_once * rate.per_sample, rate.unit)
        metrics = {"latency": latency}
        for name, (amount, unit) in rates.items():
            per_second = [amount * 1000 / milliseconds for milliseconds in latency.samples]
            metrics[name] = Metric(
                unit=f"{unit}/s", samples=per_second, kind="paired", better="higher", follows="latency"
            )
        for name, (_, unit) in samples[0].usage.items():
            metrics[name] = Metric(
                unit=unit,
                samples=[sample.usage[name][0] for sample in samples],
                kind="paired",
                min_effect=benchmark.min_effect(name),
                risk=self._risk * schedule.RISK_SHARES["peak-memory"] / len(samples[0].usage),
            )
        return metrics
