"""What each pair of processes does. Pure. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev, variance

from abreast.compare.stats import paired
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
_LATE_BATCHES, _SCATTERS_BEYOND_CHANCE = 6, 2
_PAIRS_TO_AFFORD = 14
_SCATTER_TO_EFFECT = 0.55  # At this scatter, noise doubles the six pairs that an unchanged benchmark needs anyway.
_BUDGET_FOR_OWN_SERVERS = 5
_MOST_KEPT_SERVERS = 24
_HEAVY_MEGABYTES = 100  # Such a server takes a second or more to start.
_HEAVY_SERVERS = 6
_EFFECT_ABOVE_THEIR_LUCK = 0.02

Pair = Sequence[Batches]  # Of each side that was timed.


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


def needs_long_processes(earlier: Sequence[Pair], min_effect: float) -> bool:
    """The first pair is long. So are the others, while most long ones have had an outlying call or a late change."""
    if not earlier:
        return True
    long = [pair for pair in earlier if sum(pair[0].calls) >= _CALLS_TO_SEE_RARE_ONES]
    for side in range(len(earlier[0])):
        excesses = [_excess_of_the_slowest(pair[side].net, pair[side - 1].net) for pair in long]
        if 2 * sum(excess >= _SHARE_OF_AN_EFFECT * min_effect for excess in excesses) > len(long):
            return True
    return 2 * sum(_changes_late(pair[0].net, pair[-1].net, min_effect) for pair in long) > len(long)


def _changes_late(base: Sequence[int], head: Sequence[int], min_effect: float) -> bool:
    """Whether the sides compare otherwise in the last batches than in the first half, as with a cache that fills up."""
    if len(base) != len(head) or len(base) < 2 * _LATE_BATCHES or min(*base, *head) <= 0:
        return False
    ratios = paired.log_ratios(base, head)
    early, late = ratios[: len(ratios) // 2], ratios[-_LATE_BATCHES:]
    return abs(median(late) - median(early)) > max(min_effect, _SCATTERS_BEYOND_CHANCE * stdev(early))


def _excess_of_the_slowest(own: Sequence[int], other: Sequence[int]) -> float:
    """What its most outlying batch adds to a process's mean, as a fraction.

    A batch is no outlier if the other side and one of its own neighbours were as slow. Then the machine was.
    """
    if min(median(own), median(other)) <= 0:
        return 0
    ratio, excess = median(own) / median(other), 0.0
    for at, time in enumerate(own):
        usual = max([*own[max(0, at - 1) : at], *own[at + 1 : at + 2]], default=time)
        excess = max(excess, time - min(usual, other[at % len(other)] * ratio))
    return excess / (median(own) * len(own))


def against_noise(earlier: Sequence[Pair], min_effect: float) -> float | None:
    """For how many nanoseconds a process must be timed to average its calls' noise out, by the earlier pairs.

    Noise that both sides share needs no averaging. A pair's own figures never set its length.
    """
    noises = []  # Each is the variance that a pair's change would have if each side were timed for a nanosecond.
    for pair in earlier:
        base, head = pair[0].net, pair[-1].net
        if len(pair) == 2 and len(base) == len(head) and min(*base, *head) > 0:
            noises.append(variance(paired.log_ratios(base, head)) * fmean(head))
    if not noises:
        return None
    return fmean(noises) / (_SCATTER_TO_EFFECT * min_effect) ** 2 if min_effect else math.inf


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
