"""When to stop measuring. Pure. docs/verdicts.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from abreast.compare.stats import location, paired
from abreast.schema.units import Better

FEWEST_PAIRS, MOST_PAIRS, MOST_PAIRS_IN_DOUBT = (paired.INTERIM_ANALYSES[at] for at in (0, -2, -1))

USUAL_BUDGET = 20.0
_LARGEST_BUDGET = 120.0
_BUDGETS_WITH_A_PROSPECT = 3
BUDGETS_IN_DOUBT = 10
_PAIRS_IN_DOUBT = 64  # However small the budget. With fewer, chance alone would leave suspects in a large report.


@dataclass(frozen=True)
class Series:
    """One metric's pairs so far. All are above zero."""

    base: Sequence[float]
    head: Sequence[float]
    alpha: float
    min_effect: float
    better: Better = "lower"
    # Measuring goes on for the sake of a timing, and for another metric only if it is a suspect.
    is_timing: bool = True

    @cached_property
    def estimate(self) -> paired.Estimate:
        return paired.estimate(self.base, self.head, self.alpha)

    @property
    def verdict(self) -> paired.Call:
        return paired.decide(self.estimate, self.min_effect, self.better)

    @property
    def doubt(self) -> paired.Doubt | None:
        found = self.estimate
        if found.interval is None or self.verdict != "inconclusive":
            return None
        doubt = paired.doubt(found.change, found.interval, self.min_effect, self.better)
        return doubt if self.is_timing or doubt == "suspect" else None

    @property
    def leans_worse(self) -> bool:
        change = self.estimate.change if self.better == "lower" else -self.estimate.change
        return self.verdict == "inconclusive" and change >= self.min_effect > 0

    @property
    def pairs_needed(self) -> float:
        scatter = location.scatter_to_expect(paired.log_ratios(self.base, self.head))
        return paired.pairs_to_decide(scatter, self.min_effect)


def automatic_budget(seconds_worth_spending: float) -> float:
    return min(max(seconds_worth_spending, USUAL_BUDGET), _LARGEST_BUDGET)


def is_settled(series: Sequence[Series]) -> bool:
    """Whether measuring may stop for what it has seen. That is allowed only at an interim analysis."""
    if any(len(own.head) not in paired.INTERIM_ANALYSES for own in series):
        return False
    return not any(own.doubt or (own.is_timing and own.verdict == "inconclusive") for own in series)


class Allowance:
    """How far one benchmark may go: its budget, more if that is likely to bring a verdict, and more again in doubt."""

    def __init__(self, is_automatic: bool) -> None:
        self._is_automatic = is_automatic
        self._was_suspect = False
        self._promised = 0  # Past its budget, it stops only at an interim analysis.

    def goes_on(self, pairs: int, series: Sequence[Series], spent: float, budget: float) -> bool:
        """For a benchmark that is not settled. With no base it has no series."""
        if pairs < FEWEST_PAIRS or pairs % 2:  # An even count keeps the order of loading balanced.
            return True
        if spent < budget and pairs < MOST_PAIRS:
            return True
        if pairs >= MOST_PAIRS_IN_DOUBT or (spent >= BUDGETS_IN_DOUBT * budget and pairs >= _PAIRS_IN_DOUBT):
            return False
        if pairs >= self._promised and (
            self._is_in_doubt(series) or self._has_a_prospect(pairs, series, spent, budget)
        ):
            self._promised = next(count for count in paired.INTERIM_ANALYSES if count > pairs)
        return pairs < self._promised

    def _is_in_doubt(self, series: Sequence[Series]) -> bool:
        """A suspect is not let off because its interval dips below zero for a while."""
        doubts = [own.doubt for own in series]
        self._was_suspect |= "suspect" in doubts
        return any(doubts) or (self._was_suspect and any(own.leans_worse for own in series))

    def _has_a_prospect(self, pairs: int, series: Sequence[Series], spent: float, budget: float) -> bool:
        undecided = [own for own in series if own.is_timing and own.verdict == "inconclusive"]
        following = next(count for count in paired.INTERIM_ANALYSES if count > pairs)
        affordable = min(MOST_PAIRS, pairs * _BUDGETS_WITH_A_PROSPECT * budget / spent if spent else math.inf)
        if not self._is_automatic or following > affordable:
            return False
        return any(own.leans_worse or own.pairs_needed <= 2 * affordable for own in undecided)
