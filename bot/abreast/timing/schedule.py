"""What each pair of processes does. Pure. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from abreast.schema.results import Batches
from abreast.sides.servers import MOST_MEGABYTES_OF_SPARES, Slot

ALPHA_SHARES = {"latency": 0.8, "peak-memory": 0.1, "compile-time": 0.1}
"""How a run's part of the false-alarm rate is divided among the noisy metrics."""

_BATCH_NS = 2e6
_PROCESS_NS = 40e6
_CALLS_TO_SEE_RARE_ONES = 25
_LONGEST_CALL_TO_REPEAT_NS = 1e9
_CALL_THAT_IS_ALWAYS_REPEATED_NS = 8e6
_SHARE_OF_AN_EFFECT = 0.75  # A slow twentieth call that adds the minimum effect shows this much of it among 26.
_PAIRS_TO_AFFORD = 14
_SCATTER_TO_EFFECT = 0.55  # At this scatter, noise doubles the six pairs that an unchanged benchmark needs anyway.
_BUDGET_FOR_OWN_SERVERS = 5
_MOST_KEPT_SERVERS = 24
_HEAVY_MEGABYTES = 100  # Such a server takes a second or more to start.
_HEAVY_SERVERS = 6
_EFFECT_ABOVE_THEIR_LUCK = 0.02


@dataclass(frozen=True)
class Rounds:
    """What each process of a pair does."""

    calls: int  # In a batch.
    batches: int


def rounds(
    call_ns: float, setup_ns: float, budget: float, against_noise_ns: float | None = None, long: bool = False
) -> Rounds:
    """Short batches, so that both sides meet the same weather, and as many of them as bring a verdict soonest.

    Longer processes mean fewer pairs to set up, so the cheapest length is a geometric mean of the two costs.
    A `long` process makes enough calls to meet one that is rarely slow, whatever the budget.
    """
    calls = max(1, round(_BATCH_NS / call_ns))
    wanted = setup_ns / 2
    if against_noise_ns is not None:
        wanted = math.sqrt(wanted * against_noise_ns)
    wanted = max(_PROCESS_NS, min(wanted, budget * 1e9 / _PAIRS_TO_AFFORD / 2))
    if call_ns < (_LONGEST_CALL_TO_REPEAT_NS if long else _CALL_THAT_IS_ALWAYS_REPEATED_NS):
        wanted = max(wanted, _CALLS_TO_SEE_RARE_ONES * call_ns)
    return Rounds(calls, 2 * math.ceil(wanted / (calls * call_ns) / 2))


def needs_long_processes(sides: Sequence[Sequence[Batches]], min_effect: float) -> bool:
    """The first pair is long. So are the others, while most long processes of a side have had an outlying call."""
    if not any(sides):
        return True
    for processes in sides:
        long = [batches for batches in processes if sum(batches.calls) >= _CALLS_TO_SEE_RARE_ONES]
        if 2 * sum(_excess_of_the_slowest(batches) >= _SHARE_OF_AN_EFFECT * min_effect for batches in long) > len(long):
            return True
    return False


def _excess_of_the_slowest(batches: Batches) -> float:
    """What its slowest batch adds to a process's mean, as a fraction."""
    times = [wall - queued for wall, queued in zip(batches.wall, batches.queued, strict=True)]
    usual = median(times)
    return (max(times) - usual) / (usual * len(times)) if usual > 0 else 0


def against_noise(earlier: Sequence[Batches], min_effect: float) -> float | None:
    """For how many nanoseconds a process must be timed to average its calls' noise out, by the earlier pairs.

    A pair's own figures never set its length.
    """
    noises = []  # Each is the variance of a mean over one nanosecond, relative to the square of that mean.
    for batches in earlier:
        times = [wall - queued for wall, queued in zip(batches.wall, batches.queued, strict=True)]
        if len(times) > 1 and sum(times) > 0:
            noises.append(fmean((after - before) ** 2 for before, after in pairwise(times)) / 2 / fmean(times))
    if not noises:
        return None
    return 2 * median(noises) / (_SCATTER_TO_EFFECT * min_effect) ** 2 if min_effect else math.inf


def slot_of(pair: int, megabytes: int, budget: float, min_effect: float) -> Slot:
    """Which of a side's fork servers, each of this size, forks this pair's worker.

    A fork inherits the addresses of its libraries, and that luck is worth up to 1%. Pairs are independent only if each
    has servers of its own. They share them where the budget is too small to start more, and where servers are slow to
    start and the luck of six of them is far below the minimum effect.
    """
    if budget < _BUDGET_FOR_OWN_SERVERS:
        shared = 1 if megabytes >= _HEAVY_MEGABYTES else math.ceil(budget)
        return Slot(pair % shared, megabytes)
    if megabytes >= _HEAVY_MEGABYTES and min_effect >= _EFFECT_ABOVE_THEIR_LUCK:
        return Slot(pair % _HEAVY_SERVERS, megabytes)
    kept = min(_MOST_KEPT_SERVERS, MOST_MEGABYTES_OF_SPARES // megabytes)
    return Slot(pair, megabytes, kept=pair < kept)
