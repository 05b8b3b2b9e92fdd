"""Which commits to measure next, and which to blame. Commits are positions on a line, from good to bad."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

ATTEMPTS = 3
"""How often a comparison that decides something is measured while it stays unsure."""


@dataclass(frozen=True)
class Gap:
    """How much worse the later of two commits is. Sizes add up along the line, as log ratios do."""

    call: Literal["worse", "same", "unsure"]
    size: float
    least: float  # The smallest size that matters.
    text: str


@dataclass(frozen=True)
class Untestable:
    """The later commit does not build, or fails in some other way than the one being traced."""

    reason: str


Compare = Callable[[int, int, int], Gap | Untestable]
"""Takes two positions and the attempt's number. Asked the same again, it gives the same answer at no cost."""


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

    def settled(self, before: int, after: int) -> Gap | Untestable:
        for attempt in range(ATTEMPTS):
            gap = self.compare(before, after, attempt)
            if isinstance(gap, Untestable) or gap.call != "unsure":
                break
        return gap

    def culprits(self, good: int, bad: int, whole: Gap) -> list[Culprit]:
        """Everything behind a confirmed gap, in order.

        Halving finds a suspect, which is blamed only if it differs from its own parent. What it leaves unexplained
        is then sought on either side of it. That finds a second culprit, and also undoes a wrong turn.
        """
        before, after = self._halve(good, bad, whole.size)
        gap = whole if (before, after) == (good, bad) else self._confirmed(before, after)
        found = [Culprit(before, after, gap, "untestable" if after - before > 1 else None)] if gap else []
        for start, end in [(good, before), (after, bad)]:
            unexplained = whole.size - sum(culprit.gap.size for culprit in found)
            if start < end and unexplained > whole.least / 2 and (rest := self._confirmed(start, end)):
                found += self.culprits(start, end, rest)
        return sorted(found, key=lambda culprit: culprit.before) or [Culprit(good, bad, whole, "gradual")]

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

    def _confirmed(self, before: int, after: int) -> Gap | None:
        gap = self.settled(before, after)
        return gap if isinstance(gap, Gap) and gap.call == "worse" else None
