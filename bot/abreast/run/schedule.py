"""How much to measure, and when to stop. Pure. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from abreast.compare import paired

FEWEST_PAIRS, MOST_PAIRS = paired.LOOKS[0], paired.LOOKS[-1]

RISK_SHARES = {"latency": 0.8, "peak-memory": 0.1, "compile-time": 0.1}
"""How a run's part of the false-alarm rate is divided among the noisy metrics."""

_BATCH_NS = 2e6
_PROCESS_NS = 40e6
_CALLS_TO_SEE_RARE_ONES = 20
_PAIRS_TO_AFFORD = 12
_MOST_PARENTS = 24
_BUDGET_FOR_PARENTS = 0.25


@dataclass(frozen=True)
class Rounds:
    """What each process of a pair does."""

    calls: int  # In a batch.
    batches: int


def rounds(call_ns: float, setup_ns: float, budget: float) -> Rounds:
    """Short batches, so that both sides meet the same weather, and enough of them to be worth starting a process."""
    calls = max(1, round(_BATCH_NS / call_ns))
    wanted = max(_PROCESS_NS, setup_ns / 2, _CALLS_TO_SEE_RARE_ONES * call_ns)
    affordable = max(_PROCESS_NS, budget * 1e9 / _PAIRS_TO_AFFORD / 2)
    return Rounds(calls, 2 * math.ceil(min(wanted, affordable) / (calls * call_ns) / 2))


def start_seconds(engine: str) -> float:
    """About how long a parent takes to import its engine. Its memory goes with that."""
    return 1.5 if engine == "torch" else 0.2


def parent_of(pair: int, engine: str, budget: float) -> int:
    """Which of a side's parents forks this pair's worker.

    A fork inherits the addresses of its libraries, and that luck is worth up to 1%. So pairs use as many parents as
    the budget can start. Every benchmark uses the same ones, which is why they cost little.
    """
    return pair % max(1, min(_MOST_PARENTS, int(budget * _BUDGET_FOR_PARENTS / start_seconds(engine))))


def is_settled(base: Sequence[float], head: Sequence[float], risk: float, min_effect: float) -> bool:
    """Whether measuring may stop for what it has seen. That is allowed only at a look."""
    if len(head) not in paired.LOOKS:
        return False
    return paired.decide(paired.estimate(base, head, risk), min_effect) != "inconclusive"


def is_spent(pairs: int, seconds_left: float) -> bool:
    """Whether measuring must stop whatever it has seen. An even count keeps the order of loading balanced."""
    return pairs >= MOST_PAIRS or (pairs >= FEWEST_PAIRS and pairs % 2 == 0 and seconds_left <= 0)
