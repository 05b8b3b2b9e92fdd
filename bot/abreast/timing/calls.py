"""Sampling by calls that abreast times itself, in a fresh pair of processes each time."""

import math
import re
from collections.abc import Collection, Sequence
from random import Random
from statistics import fmean, quantiles

from abreast import terminal
from abreast.api import StageFailed
from abreast.compare.stats import paired
from abreast.schema.report import FIRST_TOKEN, PER_TOKEN
from abreast.schema.results import Metric
from abreast.sides import addresses, machine
from abreast.sides.side import Side
from abreast.timing import allocation, pairs, schedule, stopping
from abreast.timing.instances import Conditions, Sample
from abreast.timing.samplers import Contender, Sampler, Samples, SideFailed
from abreast.timing.sharing import Sharing

_CALLS_WORTH_MAKING = 400
_USABLE_MEMORY = 0.8
_ROOM_IN_SERVERS = 12  # Two start at once, and with transformers or CUDA each is several times the usual size.
_OUT_OF_MEMORY = re.compile(r"memory ran out|out.of.memory|MemoryError|RESOURCE_EXHAUSTED|alloc", re.IGNORECASE)


class CallSampler(Sampler):
    pairs_with_no_base = 8

    def __init__(self, contenders: Sequence[Contender], alpha: float, sides: Collection[Side]) -> None:
        super().__init__(contenders)
        self._alpha, self._every_side = alpha, sides
        self._benchmark = contenders[-1].benchmark
        self._quiet_heap = all(map(allocation.may_quieten, contenders))
        self._allocated: dict[Contender, int] = {}
        self._taken: dict[Contender, list[Sample]] = {contender: [] for contender in contenders}
        self._random = Random(self._benchmark.id)
        needed = sum(contender.peak_memory * contender.benchmark.variant.instances for contender in contenders)
        self._memory = needed / _USABLE_MEMORY
        self._one_at_a_time = not self._may_fit_together(contenders)
        self._keeps_spares = True
        self._has_hidden_state = False
        # Sharing a core adds a little to both sides, which a golden would count against head.
        self._sharing = Sharing(_min_effect(contenders), is_allowed=self._benchmark.options.golden.latency is None)

    def _may_fit_together(self, contenders: Sequence[Contender]) -> bool:
        if self._benchmark.device == "cpu":
            return self._memory <= machine.free_memory()
        if self._gpu is None or not self._gpu.memory:
            return True
        # The host's peak says nothing here: it counts weights that are only mapped on their way to the device.
        on_device = sum(one.peak_device_memory * one.benchmark.variant.instances for one in contenders)
        return on_device <= self._gpu.memory * _USABLE_MEMORY

    def seconds_worth_spending(self) -> float:
        means = [taken[-1].milliseconds for taken in self._taken.values() if taken]
        return _CALLS_WORTH_MAKING * max(means, default=0) / 1000

    def series(self, base: Contender, head: Contender) -> list[stopping.Series]:
        """Latency comes first."""
        before, after = self._metrics(base), self._metrics(head)
        found = []
        for name, metric in after.items():
            if not metric.follows and name in before and min(*before[name].samples, *metric.samples) > 0:
                least = paired.min_effect_of(name, before[name].min_effect)
                alpha, is_timing = metric.risk or self._alpha, name == head.metric
                found.append(stopping.Series(before[name].samples, metric.samples, alpha, least, is_timing=is_timing))
        return found

    def starts_over(self, contenders: Sequence[Contender], cores: Sequence[int]) -> bool:
        """A kept heap spares page faults. If the sides allocate unlike amounts, an ordinary one must decide."""
        base, head = contenders
        latency = next((series for series in self.series(base, head) if series.is_timing), None)
        if latency is None or self._taken[head][0].heap == "ordinary":
            return False
        self._allocated = {contender: allocation.pages_per_call(contender, cores) for contender in contenders}
        pages = self._allocated[base], self._allocated[head]
        if not allocation.could_hide(*pages, latency.verdict, fmean(latency.base) * base.steps, latency.min_effect):
            return False
        self._taken = {contender: [] for contender in contenders}
        self._quiet_heap, self.pairs = False, 0
        return True

    def take_pair(self, contenders: Sequence[Contender], cores: Sequence[int]) -> None:
        order = self.in_order(contenders)
        groups = [[contender] for contender in order] if self._one_at_a_time else [order]
        budget, least = self.budget, _min_effect(contenders)
        slot = schedule.slot_of(self.pairs, self._benchmark.engine.server_megabytes, budget, least)
        self._free_spares(self._memory + _ROOM_IN_SERVERS * slot.megabytes * 1e6)
        sides = [[sample.batches for sample in self._taken[contender]] for contender in contenders]
        earlier = list(zip(*sides, strict=True))
        against_noise = schedule.against_noise(earlier, least)
        long = schedule.needs_long_processes(earlier, least)
        # A varying number of calls moves the timed ones along any cycle that the model has.
        warm_calls = self._random.randint(1, 4 if long else 1)
        conditions = Conditions(cores, slot, warm_calls, self._quiet_heap)

        def rounds(call_ns: float, setup_ns: float) -> schedule.Rounds:
            return schedule.rounds(call_ns, setup_ns, budget, against_noise, long)

        samples = []
        self._watch.begin_pair()
        try:
            for group in groups:
                samples += pairs.time_together(group, conditions, self._random, rounds, self._sharing, self._watch.look)
        except SideFailed as failed:
            if self._tries_again(failed, together=len(groups[0]) == 2):
                return
            raise
        taken = dict(zip(order, samples, strict=True))
        self._refuse_wrong_calls({contender: taken[contender] for contender in contenders})
        if self.drops_the_pair(contenders):
            return
        for contender, sample in taken.items():
            self._taken[contender].append(sample)
        self.startup_seconds += sum(sample.startup_seconds for sample in samples)
        self.pairs += 1

    def _refuse_wrong_calls(self, taken: dict[Contender, Sample]) -> None:
        """Base comes first, so that a fault which both have is known as shared."""
        for contender, sample in taken.items():
            if sample.problem is None or self._has_hidden_state:
                continue
            is_base = len(taken) == 2 and contender is next(iter(taken))
            if not (is_base and contender.last_call and contender.last_call.may_keep_state):
                raise SideFailed(contender, StageFailed(sample.problem))
            self._has_hidden_state = True

    def _tries_again(self, failed: SideFailed, together: bool) -> bool:
        """Whether there was a way left to need less. Each side has run alone, so the two may just not fit."""
        name, is_out_of_memory = self._benchmark.id, bool(_OUT_OF_MEMORY.search(str(failed.failure)))
        if is_out_of_memory and self._keeps_spares and self._free_spares(math.inf):
            terminal.log(f"{name}: trying again with no idle fork servers, since beside them: {failed.failure}")
            self._keeps_spares = False
            return True
        may_not_fit = is_out_of_memory and self.pairs == 0
        if self._benchmark.device != "cpu":  # A GPU's libraries have many words for that, or refuse a second process.
            may_not_fit = is_out_of_memory or failed.was_loading
        if not (may_not_fit and together):
            return False
        terminal.log(f"{name}: timing one side at a time, since with both loaded: {failed.failure}")
        self._one_at_a_time = True
        return True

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
        taken, metrics = self._taken[contender], self._metrics(contender)
        if contender.steps == 1:
            tails = _percentiles([nanoseconds / 1e6 for sample in taken for nanoseconds in sample.call_times])
            metrics[contender.metric] = metrics[contender.metric].model_copy(update={"percentiles": tails})
        facts = {"ran on cores": taken[-1].cores, "heap": taken[-1].heap} | self._watch.facts()
        facts["addresses"] = "alike within a pair" if addresses.can_be_chosen() else "random"
        facts["last timed calls"] = "checked" if contender.last_call and not self._has_hidden_state else "not checked"
        if contender in self._allocated:
            facts["pages allocated in a call"] = str(self._allocated[contender])
        if self._one_at_a_time:
            facts["sides"] = "one at a time"
        elif self._sharing.is_on:
            facts["sides"] = "at once on one core"
        return Samples({("", name): metric for name, metric in metrics.items()}, facts)

    def _metrics(self, contender: Contender) -> dict[str, Metric]:
        benchmark, taken = contender.benchmark, self._taken[contender]
        latency = Metric(
            unit="ms",
            samples=[sample.milliseconds / contender.steps for sample in taken],
            kind="paired",
            min_effect=benchmark.min_effect(contender.metric),
            risk=self._alpha * schedule.ALPHA_SHARES["latency"],
            batches=[sample.batches for sample in taken],
        )
        metrics = {contender.metric: latency}
        if contender.metric == FIRST_TOKEN:  # The processes that decode have made a prefill too, and tell the rest.
            return metrics
        at_once = benchmark.variant.instances * (benchmark.variant.batch_size or 1)
        if contender.metric == PER_TOKEN:
            metrics["rate"] = _rate(latency, benchmark.variant.instances * contender.prompts, "tokens", PER_TOKEN)
        else:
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
        return metrics


def _percentiles(times: Sequence[float]) -> dict[str, float]:
    """Each needs five calls above it."""
    enough = [rank for rank in (50, 90, 99) if len(times) * (100 - rank) >= 500]
    cuts = quantiles(times, n=100, method="inclusive") if enough else []
    return {f"p{rank}": cuts[rank - 1] for rank in enough}


def _rate(latency: Metric, amount: float, unit: str, follows: str = "latency") -> Metric:
    per_second = [amount * 1000 / milliseconds for milliseconds in latency.samples]
    return Metric(unit=f"{unit}/s", samples=per_second, kind="paired", better="higher", follows=follows)


def _min_effect(contenders: Sequence[Contender]) -> float:
    first = contenders[0]
    return paired.min_effect_of(first.metric, first.benchmark.min_effect(first.metric))
