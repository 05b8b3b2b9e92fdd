"""Sampling by calls that abreast times itself, in a fresh pair of processes each time."""

import math
import re
from collections.abc import Collection, Sequence
from random import Random

from abreast import terminal
from abreast.api import StageFailed
from abreast.compare.stats import paired
from abreast.schema.results import Metric
from abreast.sides import machine
from abreast.sides.side import Side
from abreast.timing import pairs, schedule
from abreast.timing.pairs import Sample
from abreast.timing.samplers import Contender, Sampler, Samples, SideFailed

_PROCESSES_WITH_NO_BASE = 8
_PAIRS_THAT_TELL_THE_NOISE = 8
_USABLE_MEMORY = 0.8
_ROOM_IN_SERVERS = 12  # Two start at once, and with transformers or CUDA each is several times the usual size.
_OUT_OF_MEMORY = re.compile(r"memory ran out|out.of.memory|MemoryError|RESOURCE_EXHAUSTED|alloc", re.IGNORECASE)


class CallSampler(Sampler):
    def __init__(self, contenders: Sequence[Contender], alpha: float, budget: float, sides: Collection[Side]) -> None:
        self._alpha, self._budget, self._every_side = alpha, budget, sides
        self._benchmark = contenders[-1].benchmark
        self._taken: dict[Contender, list[Sample]] = {contender: [] for contender in contenders}
        self._random = Random(self._benchmark.id)
        needed = sum(contender.peak_memory * contender.benchmark.variant.instances for contender in contenders)
        self._memory = needed / _USABLE_MEMORY
        self._one_at_a_time = self._memory > machine.free_memory()
        self._keeps_spares = True
        self._has_hidden_state = False

    def is_settled(self, contenders: Sequence[Contender]) -> bool:
        if len(contenders) == 1:
            return self.pairs >= _PROCESSES_WITH_NO_BASE
        base, head = ([sample.milliseconds for sample in self._taken[contender]] for contender in contenders)
        return schedule.is_settled(base, head, self._alpha * schedule.ALPHA_SHARES["latency"], _min_effect(contenders))

    def take_pair(self, contenders: Sequence[Contender], cores: Sequence[int]) -> None:
        order = self.in_order(contenders)
        groups = [[contender] for contender in order] if self._one_at_a_time else [order]
        slot = schedule.slot_of(self.pairs, self._benchmark.engine.server_megabytes, self._budget)
        self._free_spares(self._memory + _ROOM_IN_SERVERS * slot.megabytes * 1e6)
        earlier = [sample.batches for taken in self._taken.values() for sample in taken[-_PAIRS_THAT_TELL_THE_NOISE:]]
        against_noise = schedule.against_noise(earlier, _min_effect(contenders))

        def rounds(call_ns: float, setup_ns: float) -> schedule.Rounds:
            return schedule.rounds(call_ns, setup_ns, self._budget, against_noise)

        samples = []
        try:
            for group in groups:
                samples += pairs.time_together(group, cores, self._random, slot, rounds)
        except SideFailed as failed:
            if _OUT_OF_MEMORY.search(str(failed.failure)) and self._save_memory(failed, together=len(groups[0]) == 2):
                return
            raise
        taken = dict(zip(order, samples, strict=True))
        self._refuse_wrong_calls({contender: taken[contender] for contender in contenders})
        for contender, sample in taken.items():
            self._taken[contender].append(sample)
        self.pairs += 1

    def _refuse_wrong_calls(self, taken: dict[Contender, Sample]) -> None:
        """Base comes first, so that a fault which both have is known as shared."""
        wrong = {contender: sample.problem for contender, sample in taken.items() if sample.problem}
        if len(wrong) == 2 and all(contender.last_call and contender.last_call.may_keep_state for contender in wrong):
            self._has_hidden_state = True
        for contender, problem in wrong.items() if not self._has_hidden_state else ():
            raise SideFailed(contender, StageFailed(problem))

    def _save_memory(self, failed: SideFailed, together: bool) -> bool:
        """Whether there was a way left to need less, so that another try is worthwhile."""
        name = self._benchmark.id
        if self._keeps_spares and self._free_spares(math.inf):
            terminal.log(f"{name}: trying again with no idle fork servers, since beside them: {failed.failure}")
            self._keeps_spares = False
            return True
        if self.pairs == 0 and together:  # Each ran alone, so a GPU or a container cannot hold both.
            terminal.log(f"{name}: the sides take turns, since together: {failed.failure}")
            self._one_at_a_time = True
            return True
        return False

    def _free_spares(self, wanted: float) -> int:
        """End idle fork servers until this many bytes are free. Gives how many ended."""
        ended = 0
        while not self._keeps_spares or machine.free_memory() < wanted:
            now = sum(side.servers.free_a_spare() for side in self._every_side)
            if not now:
                break
            ended += now
        return ended

    def samples(self, contender: Contender) -> Samples:
        benchmark, taken = contender.benchmark, self._taken[contender]
        latency = Metric(
            unit="ms",
            samples=[sample.milliseconds for sample in taken],
            kind="paired",
            min_effect=benchmark.min_effect("latency"),
            risk=self._alpha * schedule.ALPHA_SHARES["latency"],
            batches=[sample.batches for sample in taken],
        )
        metrics = {"latency": latency}
        at_once = benchmark.variant.instances * (benchmark.variant.batch_size or 1)
        metrics["throughput"] = _rate(latency, at_once, "samples")
        if rate := benchmark.options.rate:
            metrics["rate"] = _rate(latency, at_once * rate.per_sample, rate.unit)
        for name, (_, unit) in taken[0].usage.items():
            metrics[name] = Metric(
                unit=unit,
                samples=[sample.usage[name][0] for sample in taken],
                kind="paired",
                min_effect=benchmark.min_effect(name),
                risk=self._alpha * schedule.ALPHA_SHARES["peak-memory"] / len(taken[0].usage),
            )
        facts = {"ran on cores": taken[-1].cores}
        facts["last timed calls"] = "checked" if contender.last_call and not self._has_hidden_state else "not checked"
        if self._one_at_a_time:
            facts["sides"] = "one at a time"
        return Samples({("", name): metric for name, metric in metrics.items()}, facts)


def _rate(latency: Metric, amount: float, unit: str) -> Metric:
    per_second = [amount * 1000 / milliseconds for milliseconds in latency.samples]
    return Metric(unit=f"{unit}/s", samples=per_second, kind="paired", better="higher", follows="latency")


def _min_effect(contenders: Sequence[Contender]) -> float:
    return paired.min_effect_of("latency", contenders[0].benchmark.min_effect("latency"))
