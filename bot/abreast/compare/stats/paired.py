"""The rule that turns paired samples into a verdict. docs/verdicts.md explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

REPORT_ALPHA = 0.01
"""The chance that a report with no real change in it raises any alarm."""

INTERVAL_ALPHA = 0.01
"""The chance that one row's interval misses the truth."""

INTERIM_ANALYSES = (6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
"""The numbers of pairs at which measuring may stop because of what it sees. Each analysis spends an equal alpha."""

BIAS = 0.002
"""What two sides of the same bytes may differ by in every pair alike, so that more pairs cannot remove it."""

Call = Literal["regressed", "improved", "unchanged", "inconclusive"]

_MIN_EFFECTS = {"dispatch-count": 0.0, "binary-size": 0.05, "transient-memory": 0.05, "peak-memory": 0.05}
_MIN_EFFECTS |= {"peak-device-memory": 0.05, "compile-time": 0.25}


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
    count = len(ratios)
    mean = math.fsum(ratios) / count
    if count < 2:
        return Estimate(math.expm1(mean), None)
    error = math.sqrt(math.fsum((ratio - mean) ** 2 for ratio in ratios) / (count - 1) / count)
    reach = BIAS + _critical(count, INTERVAL_ALPHA) * error
    proof = BIAS + _critical(count, alpha) * error
    interval = math.expm1(mean - reach), math.expm1(min(mean + reach, 20))
    return Estimate(math.expm1(mean), interval, doubted=abs(mean) <= proof)


def decide(found: Estimate, min_effect: float, better: Literal["lower", "higher"] = "lower") -> Call:
    if found.interval is None:
        return "inconclusive"
    low, high = found.interval
    if (low > 0 or high < 0) and not found.doubted and abs(found.change) >= min_effect:
        is_worse = (found.change > 0) == (better == "lower")
        return "regressed" if is_worse else "improved"
    if -min_effect < low and high < min_effect:
        return "unchanged"
    return "inconclusive"


def findable(scatter: float, count: int, alpha: float) -> float:
    """The smallest slowdown that `count` pairs confirm nine times in ten, if one pair's log ratio has this scatter."""
    return math.expm1(BIAS + (_critical(count, alpha) + NormalDist().inv_cdf(0.9)) * scatter / math.sqrt(count))


def _critical(count: int, alpha: float) -> float:
    from scipy.special import stdtrit  # It takes longer to import than a run that times nothing.

    return -float(stdtrit(count - 1, alpha / len(INTERIM_ANALYSES) / 2))
