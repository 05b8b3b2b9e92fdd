"""Which commits to measure next, and which to blame. Commits are given as positions, from good to bad."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

ATTEMPTS = 3
"""How many times a deciding comparison is measured while its verdict stays unsure."""


@dataclass(frozen=True)
class Gap:
    """How much worse the later of two commits is. The sizes of adjacent gaps add up, as log ratios do."""

    verdict: Literal["worse", "same", "unsure"]
    size: float
    min_effect: float  # The smallest size that matters.
    text: str


@dataclass(frozen=True)
class Untestable:
    """The later commit does not build, or fails in some other way than the one being traced."""

    reason: str


Compare = Callable[[int, int, int], Gap | Untestable]
"""Takes two positions and the attempt's number. A repeated call gives the same result at no cost."""


@dataclass(frozen=True)
class Culprit:
    """The cause lies after `before`, up to `after`. They are neighbours, unless `why_wide` says why not."""

    before: int
    after: int
    gap: Gap
    why_wide: Literal["untestable", "gradual"] | None = None


@dataclass
class Search:
    compare: Compare
    untestable: dict[int, str] = field(default_factory=dict)

    def culprits(self, good: int, bad: int, total: Gap) -> list[Culprit]:
        """The commits that cause a confirmed gap, in order.

        Halving finds a suspect, which is blamed only if it differs from its own parent. If some of the gap is left
        unexplained, the search goes on to either side. That finds a second culprit, and corrects a wrong half.
        """
        before, after = self._halve(good, bad, total.size)
        gap = total if (before, after) == (good, bad) else self._confirmed_gap(before, after)
        found = []
        if gap:
            are_neighbours = after - before == 1
            found.append(Culprit(before, after, gap, None if are_neighbours else "untestable"))
        for start, end in [(good, before), (after, bad)]:
            unexplained = total.size - sum(culprit.gap.size for culprit in found)
            is_worth_searching = start < end and unexplained > total.min_effect / 2
            if is_worth_searching and (rest := self._confirmed_gap(start, end)):
                found += self.culprits(start, end, rest)
        if not found:
            return [Culprit(good, bad, total, "gradual")]
        return sorted(found, key=lambda culprit: culprit.before)

    def _halve(self, good: int, bad: int, size: float) -> tuple[int, int]:
        """Follow the half with more of the gap. Comparing estimates needs less evidence than a verdict does."""
        while between := [position for position in range(good + 1, bad) if position not in self.untestable]:
            middle = between[len(between) // 2]
            left = self.compare(good, middle, 0)
            if isinstance(left, Untestable):
                self.untestable[middle] = left.reason
            elif left.size > size / 2:
                bad, size = middle, left.size
            else:
                good, size = middle, size - left.size
        return good, bad

    def _confirmed_gap(self, before: int, after: int) -> Gap | None:
        """The gap between two commits, if the later is confirmed to be worse."""
        for attempt in range(ATTEMPTS):
            gap = self.compare(before, after, attempt)
            if isinstance(gap, Untestable) or gap.verdict == "same":
                return None
            if gap.verdict == "worse":
                return gap
        return None
