"""What timing is given, and the two ways in which it takes a sample of each side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast import gpus
from abreast.api import Figures, StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import Loadable
from abreast.schema.report import PER_TOKEN
from abreast.schema.results import Metric
from abreast.timing import stopping
from abreast.timing.gpu_watch import GpuWatch


@dataclass(frozen=True)
class LastCallCheck:
    inputs: Path
    problem: Callable[[Path], str | None]  # What is wrong with the outputs in this file.
    may_keep_state: bool  # Then a last call that differs on base is no fault, and none is checked again.


@dataclass(frozen=True, eq=False)
class Contender:
    """One side of a benchmark that has passed its check."""

    loadable: Loadable
    peak_memory: int  # Of the process that was checked.
    figures: Figures | None = None  # Those that each run owes, if the engine or its tool does the timing.
    last_call: LastCallCheck | None = None
    metric: str = "latency"  # The one that a call's time gives.
    peak_device_memory: int = 0
    prompts: int = 1  # In a language model's batch.

    @property
    def benchmark(self) -> AnyBenchmark:
        return self.loadable.benchmark

    @property
    def steps(self) -> int:
        """How many times a call does what its metric is the time of."""
        return self.benchmark.options.new_tokens - 1 if self.metric == PER_TOKEN else 1


@dataclass(frozen=True)
class Samples:
    """All that timing found of one side."""

    metrics: dict[tuple[str, str], Metric]  # By name and metric. The name "" stands for the benchmark itself.
    facts: dict[str, str]


class SideFailed(Exception):
    def __init__(self, contender: Contender, failure: StageFailed) -> None:
        self.contender, self.failure = contender, failure
        self.was_loading = False


class Sampler(ABC):
    """In each list of contenders, base comes first."""

    pairs = 0
    pairs_with_no_base = stopping.FEWEST_PAIRS
    startup_seconds = 0.0

    def __init__(self, contenders: Sequence[Contender]) -> None:
        self._stated = stated_budget([contender.benchmark for contender in contenders])
        self._gpu = gpus.used_by(contenders[-1].benchmark)
        self._watch = GpuWatch(self._gpu)

    @property
    def is_automatic(self) -> bool:
        return self._stated is None

    @property
    def budget(self) -> float:
        return self._stated or stopping.automatic_budget(self.seconds_worth_spending())

    @abstractmethod
    def seconds_worth_spending(self) -> float:
        """By what the pairs so far have shown of the model's length."""

    @abstractmethod
    def take_pair(self, contenders: Sequence[Contender], cores: Sequence[int]) -> None:
        """One more sample of each, or of none. It raises SideFailed."""

    @abstractmethod
    def series(self, base: Contender, head: Contender) -> list[stopping.Series]: ...

    def starts_over(self, contenders: Sequence[Contender], cores: Sequence[int]) -> bool:
        """Whether it has dropped its samples, because the way in which it took them could hide a change."""
        return False

    @abstractmethod
    def samples(self, contender: Contender) -> Samples: ...

    def drops_the_pair(self, contenders: Sequence[Contender]) -> bool:
        try:
            return self._watch.drops_the_pair(self.pairs)
        except StageFailed as failure:
            raise SideFailed(contenders[-1], failure) from None

    def in_order(self, contenders: Sequence[Contender]) -> list[Contender]:
        """The side that goes first runs a little slower, so they take turns at that."""
        return list(reversed(contenders) if self.pairs % 2 else contenders)


def stated_budget(benchmarks: Sequence[AnyBenchmark]) -> float | None:
    """The larger of the sides', so that a change cannot cut its own measuring short. None is the automatic one."""
    budgets = [benchmark.options.budget for benchmark in benchmarks]
    largest = max(budget or stopping.USUAL_BUDGET for budget in budgets)
    return largest if all(budgets) or largest > stopping.USUAL_BUDGET else None
