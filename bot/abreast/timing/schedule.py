"""How much to measure, and when to stop. Pure. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from abreast.compare.stats import paired
from abreast.schema.results import Batches
from abreast.sides.servers import MOST_MEGABYTES_OF_SPARES, Slot

FEWEST_PAIRS, MOST_PAIRS = paired.INTERIM_ANALYSES[0], paired.INTERIM_ANALYSES[-1]

ALPHA_SHARES = {"latency": 0.8, "peak-memory": 0.1, "compile-time": 0.1}
"""How a run's part of the false-alarm rate is divided among the noisy metrics."""

_BATCH_NS = 2e6
_PROCESS_NS = 40e6
_CALLS_TO_SEE_RARE_ONES = 20
_PAIRS_TO_AFFORD = 12
_SCATTER_TO_EFFECT = 0.6  # A pair this precise settles an unchanged benchmark in about 16.
_PAIRS_TO_AFFORD_IN_NOISE = 32  # With fewer, Student's interval widens by more than longer pairs narrow it.
_BUDGET_FOR_OWN_SERVERS = 5
_MOST_KEPT_SERVERS = 24
_HEAVY_MEGABYTES = 100  # Such a server takes a second or more to start.


@dataclass(frozen=True)
class Rounds:
    """What each process of a pair does."""

    calls: int  # In a batch.
    batches: int


def rounds(call_ns: float, setup_ns: float, budget: float, against_noise_ns: float = 0) -> Rounds:
    """Short batches, so that both sides meet the same weather, and enough of them to be worth starting a process."""
    calls = max(1, round(_BATCH_NS / call_ns))
    wanted = max(_PROCESS_NS, setup_ns / 2, _CALLS_TO_SEE_RARE_ONES * call_ns)
    wanted = max(wanted, min(against_noise_ns, budget * 1e9 / _PAIRS_TO_AFFORD_IN_NOISE / 2))
    affordable = max(_PROCESS_NS, budget * 1e9 / _PAIRS_TO_AFFORD / 2)
    return Rounds(calls, 2 * math.ceil(min(wanted, affordable) / (calls * call_ns) / 2))


def against_noise(earlier: Sequence[Batches], min_effect: float) -> float:
    """For how many nanoseconds to time a process, given those of the earlier pairs.

    Where call differs from call, more calls are cheaper than more processes. A pair's own figures never set its length.
    """
    noises = []  # Each is the variance of a mean over one nanosecond, relative to the square of that mean.
    for batches in earlier:
        times = [wall - queued for wall, queued in zip(batches.wall, batches.queued, strict=True)]
        if len(times) > 1 and sum(times) > 0:
            noises.append(fmean((after - before) ** 2 for before, after in pairwise(times)) / 2 / fmean(times))
    if not noises:
        return 0
    return 2 * median(noises) / (_SCATTER_TO_EFFECT * min_effect) ** 2 if min_effect else math.inf


def slot_of(pair: int, megabytes: int, budget: float) -> Slot:
    """Which of a side's fork servers, each of this size, forks this pair's worker.

    A fork inherits the addresses of its libraries, and that luck is worth up to 1%. Pairs are independent only if each
    has servers of its own. They share them only where the budget is too small to start more.
    """
    if budget < _BUDGET_FOR_OWN_SERVERS:
        shared = 1 if megabytes >= _HEAVY_MEGABYTES else math.ceil(budget)
        return Slot(pair % shared, megabytes)
    kept = min(_MOST_KEPT_SERVERS, MOST_MEGABYTES_OF_SPARES // megabytes)
    return Slot(pair, megabytes, kept=pair < kept)


def is_settled(base: Sequence[float], head: Sequence[float], alpha: float, min_effect: float) -> bool:
    """Whether measuring may stop for what it has seen. That is allowed only at an interim analysis."""
    if len(head) not in paired.INTERIM_ANALYSES:
        return False
    return paired.decide(paired.estimate(base, head, alpha), min_effect) != "inconclusive"


def is_spent(pairs: int, seconds_left: float) -> bool:
    """Whether measuring must stop whatever it has seen. An even count keeps the order of loading balanced."""
    return pairs >= MOST_PAIRS or (pairs >= FEWEST_PAIRS and pairs % 2 == 0 and seconds_left <= 0)
