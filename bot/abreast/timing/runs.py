"""Sampling by whole runs of an engine that measures itself."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import fmean

from abreast.api import Figures, StageFailed
from abreast.build.builder import Loadable
from abreast.compare.stats import paired
from abreast.schema.results import Metric
from abreast.timing import placement, stopping
from abreast.timing.samplers import Contender, Sampler, Samples, SideFailed
from abreast.worker.requests import Call, Called

_PAIRS_WORTH_TAKING = 16


@dataclass(frozen=True)
class Run:
    figures: Figures
    calls: list[Called]  # One for each instance.
    log: str


def run_once(loadable: Loadable, cores: Sequence[int], facts: dict[str, str]) -> Run:
    """All its instances at once. What they tell of themselves is added to `facts`."""
    benchmark = loadable.benchmark
    shares = placement.divide(cores, placement.demand_of(benchmark), placement.topology())
    own_cores = placement.own_cores(cores, benchmark.variant, placement.topology())
    with ExitStack() as stack:
        workers = [stack.enter_context(loadable.fork(share)) for share in shares]
        for instance, worker in enumerate(workers):
            facts |= worker.ask(loadable.request(own_cores[instance], instance))
        call = Call()
        for worker in workers:
            worker.send(call)
        calls = [worker.receive(call) for worker in workers]
    if all(shares):
        facts["ran on cores"] = placement.describe(shares, placement.topology())
    log = "\n".join(filter(None, (worker.log.tail() for worker in workers)))
    if not benchmark.engine.measures_itself:
        return Run(of_an_own_timer([fmean(call.evidence.call_seconds or 0 for call in calls) * 1000]), calls, log)
    try:
        return Run(benchmark.engine.figures(benchmark, calls), calls, log)
    except StageFailed as failure:
        raise StageFailed(str(failure), log, failure.commands, failure.machine_fault) from None


def of_an_own_timer(milliseconds: list[float]) -> Figures:
    return Figures({("", "latency"): Metric(unit="ms", samples=milliseconds, kind="paired")})


class RunSampler(Sampler):
    """The run that was checked has warmed the caches, and says which figures each later run owes."""

    def __init__(self, contenders: Sequence[Contender], alpha: float) -> None:
        super().__init__(contenders)
        self._alpha, self._pair_seconds = alpha, 0.0
        self._taken: dict[Contender, list[Figures]] = defaultdict(list)
        self._facts: dict[Contender, dict[str, str]] = defaultdict(dict)

    def take_pair(self, contenders: Sequence[Contender], cores: Sequence[int]) -> None:
        found, began = {}, time.monotonic()
        self._watch.begin_pair()
        for contender in self.in_order(contenders):
            try:
                found[contender] = self._run(contender, cores)
            except StageFailed as failure:
                raise SideFailed(contender, failure) from None
            self._watch.look()
        if self.drops_the_pair(contenders):
            return
        for contender, figures in found.items():
            self._taken[contender].append(figures)
        self.pairs += 1
        self._pair_seconds = time.monotonic() - began

    def seconds_worth_spending(self) -> float:
        return _PAIRS_WORTH_TAKING * self._pair_seconds

    def _run(self, contender: Contender, cores: Sequence[int]) -> Figures:
        run = run_once(contender.loadable, cores, self._facts[contender])
        for name, metric in _first(contender).values:
            if (name, metric) not in run.figures.values:
                message = f"Its first run gave the {metric} of {name}, and a later run did not."
                if reported := run.figures.unmeasured.get(name):
                    message += f" It says: {reported.message or reported.status}"
                raise StageFailed(message, run.log)
        return run.figures

    def series(self, base: Contender, head: Contender) -> list[stopping.Series]:
        found = []
        for key in _first(head).values.keys() & _first(base).values.keys():
            before, after = self._values(base, key), self._values(head, key)
            if all(0 < value < math.inf for value in before + after):  # Else more pairs narrow nothing.
                least = paired.min_effect_of(key[1], base.benchmark.min_effect(key[1]))
                found.append(stopping.Series(before, after, self._share(head), least, _first(head).values[key].better))
        return found

    def samples(self, contender: Contender) -> Samples:
        metrics = {}
        for key, first in _first(contender).values.items():
            found = {"samples": self._values(contender, key), "min_effect": contender.benchmark.min_effect(key[1])}
            metrics[key] = first.model_copy(update={**found, "risk": self._share(contender)})
        return Samples(metrics, self._facts[contender] | self._watch.facts())

    def _values(self, contender: Contender, key: tuple[str, str]) -> list[float]:
        return [figures.values[key].samples[0] for figures in self._taken[contender]]

    def _share(self, contender: Contender) -> float:
        return self._alpha / max(1, len(_first(contender).values))


def _first(contender: Contender) -> Figures:
    assert contender.figures is not None
    return contender.figures
