"""The mean of the pairs' log ratios, less the odd pair with an unlucky process. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_PAIRS_FOR_A_TRIM = 10
_MOST_TRIMMED = 2  # At each end. What happens more often than that is the model's doing.
_LARGEST_LUCK = math.log(1.5)
_GAIN = 2  # Trimming ordinary noise seldom halves the standard error.


class Location(NamedTuple):
    mean: float
    error: float  # The standard error.
    pairs: int  # That were kept.


def of(ratios: Sequence[float]) -> Location:
    """For two or more."""
    return _unless_unlucky(ratios, min(len(ratios) // _PAIRS_FOR_A_TRIM, _MOST_TRIMMED))


def scatter_to_expect(ratios: Sequence[float]) -> float:
    """Of one pair, once there are enough of them for an unlucky one to be left out. For six or more."""
    found = _unless_unlucky(ratios, min(max(1, len(ratios) // _PAIRS_FOR_A_TRIM), _MOST_TRIMMED))
    return found.error * math.sqrt(len(ratios))


def _unless_unlucky(ratios: Sequence[float], cut: int) -> Location:
    plain = _trimmed(ratios, 0)
    if not cut:
        return plain
    trimmed = _trimmed(ratios, cut)
    could_be_luck = max(abs(ratio - trimmed.mean) for ratio in ratios) <= _LARGEST_LUCK
    return trimmed if could_be_luck and trimmed.error * _GAIN < plain.error else plain


def _trimmed(ratios: Sequence[float], cut: int) -> Location:
    """Yuen's standard error, from the winsorized values. With nothing cut it is Student's."""
    kept = sorted(ratios)[cut : len(ratios) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = math.fsum(winsorized) / len(winsorized)
    squares = math.fsum((ratio - centre) ** 2 for ratio in winsorized)
    return Location(math.fsum(kept) / len(kept), math.sqrt(squares / len(kept) / (len(kept) - 1)), len(kept))
