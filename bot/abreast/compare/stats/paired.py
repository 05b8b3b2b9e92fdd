"""The rule that turns paired samples into a verdict. docs/verdicts.md explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from abreast.compare.stats import location
from abreast.schema.units import Better

REPORT_ALPHA = 0.01
"""The chance that a report with no real change in it raises any alarm."""

INTERVAL_ALPHA = 0.01
"""The chance that one row's interval misses the truth."""

INTERIM_ANALYSES = (6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 256)
"""The numbers of pairs at which measuring may stop because of what it sees. Each spends an equal alpha on alarms."""

NOMINAL_INTERVAL_ALPHA = INTERVAL_ALPHA / 6
"""At one analysis. By simulation, the interval at which measuring stops then misses under 1% of the time."""

BIAS = 0.002
"""What two sides of the same bytes may differ by in every pair alike, so that more pairs cannot remove it."""

LARGEST_DOUBT = 0.25
"""An inconclusive timing passes only if it rules out a slowdown of this size."""

Doubt = Literal["suspect", "unbounded"]
Call = Literal["regressed", "improved", "unchanged", "inconclusive"]

_CROWD = 12
_LONG_COMPILE_SECONDS = 100
_LUCK_OF_A_COMPILE = 3  # Neighbours on a shared machine have come near to doubling CPU time.
_USUAL_CRITICAL = 5.1  # Student's 3.5 at about 30 pairs, and 1.6 more for nine times in ten.
_MIN_EFFECTS = {"dispatch-count": 0.0, "binary-size": 0.05, "transient-memory": 0.05, "peak-memory": 0.05}
_MIN_EFFECTS |= {"peak-device-memory": 0.05, "compile-time": 0.25, "graph-breaks": 0.0, "recompiles": 0.0}


@dataclass(frozen=True)
class Estimate:
    """Head ÷ base − 1. One pair gives no interval."""

    change: float
    interval: tuple[float, float] | None
    doubted: bool = False  # Whatever the interval says, a report of this many rows could show that by chance.


def default_min_effect(metric: str) -> float:
    return _MIN_EFFECTS.get(metric, 0.02)


def min_effect_of(metric: str, given: float | None) -> float:
    """What the user set, else the default."""
    return default_min_effect(metric) if given is None else given


def log_ratios(base: Sequence[float], head: Sequence[float]) -> list[float]:
    return [math.log(h / b) for b, h in zip(base, head, strict=True)]


def estimate(base: Sequence[float], head: Sequence[float], alpha: float) -> Estimate:
    """Student's interval and test on the pairs' log ratios. `alpha` is this row's allowance for a false alarm."""
    ratios = log_ratios(base, head)
    if len(ratios) < 2:
        return Estimate(math.expm1(ratios[0]), None)
    mean, error, count = location.of(ratios)
    reach = BIAS + _critical(count, NOMINAL_INTERVAL_ALPHA) * error
    proof = BIAS + _critical_to_alarm(count, alpha) * error
    interval = math.expm1(mean - reach), math.expm1(min(mean + reach, 20))
    return Estimate(math.expm1(mean), interval, doubted=abs(mean) <= proof)


def reach_in_a_crowd(log_ratios: Sequence[float]) -> float | None:
    """How far one pair's 99% interval reaches, by how far the lone pairs of many rows lie from zero.

    Their real changes count as noise, so it errs on the wide side.
    """
    if len(log_ratios) < _CROWD:
        return None
    scatter = math.sqrt(math.fsum(ratio**2 for ratio in log_ratios) / len(log_ratios))
    return BIAS + _critical(len(log_ratios) + 1, INTERVAL_ALPHA) * scatter


def lone(base: float, head: float, reach: float | None) -> Estimate:
    """One pair can rule a change out, and never confirm one."""
    ratio = math.log(head / base)
    interval = None if reach is None else (math.expm1(ratio - reach), math.expm1(min(ratio + reach, 20)))
    return Estimate(math.expm1(ratio), interval, doubted=True)


def is_beyond_luck(base_seconds: float, head_seconds: float, min_effect: float) -> bool:
    """Whether one compile on each side is enough for a suspicion. A shorter one is repeated instead."""
    factor = max(_LUCK_OF_A_COMPILE, 1 + min_effect)
    return base_seconds > 0 and head_seconds >= max(_LONG_COMPILE_SECONDS, factor * base_seconds)


def decide(found: Estimate, min_effect: float, better: Better = "lower") -> Call:
    if found.interval is None:
        return "inconclusive"
    low, high = found.interval
    if (low > 0 or high < 0) and not found.doubted and abs(found.change) >= min_effect:
        is_worse = (found.change > 0) == (better == "lower")
        return "regressed" if is_worse else "improved"
    if -min_effect < low and high < min_effect:
        return "unchanged"
    return "inconclusive"


def doubt(change: float, interval: tuple[float, float], min_effect: float, better: Better = "lower") -> Doubt | None:
    """Why an inconclusive row must not pass: it has measured a slowdown, or it cannot rule out a large one."""
    low, high = interval
    if better == "higher":
        change, low, high = -change, -high, 1 / (1 + low) - 1 if low > -1 else math.inf
    if low > 0 and change >= min_effect:
        return "suspect"
    return "unbounded" if high >= max(LARGEST_DOUBT, min_effect) else None


def pairs_to_decide(scatter: float, min_effect: float) -> float:
    """About how many pairs of this scatter show that nothing has changed, nine times in ten."""
    room = min_effect - BIAS
    return (_USUAL_CRITICAL * scatter / room) ** 2 if room > 0 else math.inf


def findable(scatter: float, count: int, alpha: float) -> float:
    """The smallest slowdown that `count` pairs confirm nine times in ten, if one pair's log ratio has this scatter."""
    errors = _critical_to_alarm(count, alpha) + NormalDist().inv_cdf(0.9)
    return math.expm1(BIAS + errors * scatter / math.sqrt(count))


def _critical_to_alarm(count: int, alpha: float) -> float:
    return _critical(count, alpha / len(INTERIM_ANALYSES))


def _critical(count: int, alpha: float) -> float:
    from scipy.special import stdtrit  # It takes longer to import than a run that times nothing.

    return -float(stdtrit(count - 1, alpha / 2))
