"""The processes' profiles → where the time goes, and where more of it goes on head."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from abreast.explain import causes, matching
from abreast.explain.matching import Column, Matched, Times, Values
from abreast.schema.explanations import MOST_LAYERS, MOST_PARTS, Layer, Part, Profile
from abreast.worker import Spans

_STANDARD_ERRORS = 3
_SEEN = 0.25  # The least part of the measured slowdown that a profile must show.


def compared(base: Sequence[Spans], head: Sequence[Spans], measured: float | None, is_slower: bool) -> Profile:
    """`measured` is the change that timing found, which is known far better than the profiles' own."""
    table = matching.matched(base, head)
    change = _change(table, measured)
    total = float(np.median(table.base.totals))
    before, after = _usual(table.base) * total, _usual(table.head) * total * math.exp(change)
    found = _record(table.columns, before, after)
    if not is_slower:
        return found
    is_seen = change > _SEEN * math.log1p(measured or 0)
    finding: dict[str, object] = {"finding": "spread" if is_seen else "not-seen"}
    if change > 0:
        suspects = causes.Suspects(table, before, after)
        if cause := suspects.cause():
            finding = {"finding": "cause", "cause": cause}
        elif several := suspects.several():
            finding = {"finding": "several", "several": several}
        elif is_seen and suspects.has_one_in_doubt:
            finding = {"finding": "unclear"}
    return found.model_copy(update=finding)


def alone(head: Sequence[Spans]) -> Profile:
    table = matching.matched(head, head)
    after = _usual(table.head) * np.median(table.head.totals)
    return _record(table.columns, np.zeros_like(after), after).model_copy(update={"finding": "no-base"})


def _change(table: Matched, measured: float | None) -> float:
    """A logarithm. It is the measured one, as far as the profiles allow it."""
    before, after = np.log(table.base.totals), np.log(table.head.totals)
    seen = float(np.median(after) - np.median(before))
    if measured is None:
        return seen
    reach = _STANDARD_ERRORS * math.hypot(causes.error_of_median(before), causes.error_of_median(after))
    return min(max(math.log1p(measured), seen - reach), seen + reach)


def _usual(side: Times) -> Values:
    """Each column's part of a call."""
    usual = np.median(side.fractions, axis=0)
    return np.asarray(usual / usual.sum())


def _record(columns: Sequence[Column], base: Values, head: Values) -> Profile:
    parts = [
        Part(layer=own.layer, operation=own.operation, base=old, head=new, change=own.change, before=own.before)
        for own, old, new in zip(columns, base.tolist(), head.tolist(), strict=True)
    ]
    largest = sorted(parts, key=lambda part: -abs(part.head - part.base))[:MOST_PARTS]
    return Profile(
        finding="no-slowdown",
        base=base.sum(),
        head=head.sum(),
        changes=Counter(part.change for part in parts if part.change),
        parts=sorted(largest, key=lambda part: part.base - part.head),
        layers=_layers(parts),
    )


def _layers(parts: Sequence[Part]) -> list[Layer]:
    """The slowest. No layer is slower than the one that contains it, so they make a tree."""
    times: dict[str, Values] = defaultdict(lambda: np.zeros(2))
    for part in parts:
        for name in ("", *causes.ancestors(part.layer)):
            times[name] += (part.base, part.head)
    kept = set(sorted(times, key=lambda name: -times[name].max())[:MOST_LAYERS])
    return [Layer(name=name, base=base, head=head) for name, (base, head) in times.items() if name in kept]
