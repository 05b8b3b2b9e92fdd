"""The part of a model that a slowdown lies in, if one stands out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abreast.explain.matching import Column, Matched, Times, Values
from abreast.schema.explanations import SlowPart

_LEAST_SHARE = 1 / 3
_LEAST_SHARE_OF_SEVERAL, _SHARE_OF_SEVERAL, _MOST_OF_SEVERAL = 0.08, 0.6, 8
_MOST_WEIGHT = 0.75  # Of base's time. To name more of the model than that says nothing.
_TIMES_THE_REST = 4  # It must have slowed this many times as much as the rest of the model has.
_ENOUGH_OF_A_GROUP = 0.8
_STANDARD_ERRORS = 4
_MOST_INDEPENDENT_CALLS = 16  # The calls of one process share its luck.
_MEDIAN_TO_ERROR = 1.4826 * 1.2533  # From the median deviation to the standard error of a median, for one value.


@dataclass(frozen=True)
class Group:
    """A layer, the layers that differ only in their numbers, a kind of operation, or one operation."""

    layer: str
    kind: str = ""
    column: int | None = None

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """Of two names for the same operations, the lower is the plainer."""
        return bool(self.kind), "*" in self.layer, -len(self.layer)


def ancestors(layer: str) -> list[str]:
    """The outermost first, and itself last."""
    names = layer.split(".") if layer else []
    return [".".join(names[: depth + 1]) for depth in range(len(names))]


def error_of_median(values: Values) -> float:
    deviation = float(np.median(np.abs(values - np.median(values))))
    return float(_MEDIAN_TO_ERROR * deviation / np.sqrt(min(len(values), _MOST_INDEPENDENT_CALLS)))


class Suspects:
    """The parts of a model that slowed far more than the rest of it."""

    def __init__(self, table: Matched, base: Values, head: Values) -> None:
        """`base` and `head` have each column's usual milliseconds. Head's add up to more."""
        self._table, self._base, self._head = table, base, head
        self._members, slower = _groups(table.columns), head - base
        self._shares = {group: float(slower[own].sum() / slower.sum()) for group, own in self._members.items()}
        self._groups = [
            group
            for group, members in self._members.items()
            if self._shares[group] >= _LEAST_SHARE_OF_SEVERAL
            and not _has_only_moved(group, self._shares)
            and _is_out_of_proportion(members, base, slower)
        ]
        self._sure = [group for group in self._groups if _is_beyond_noise(self._members[group], table)]

    def cause(self) -> SlowPart | None:
        large = [group for group in self._sure if self._shares[group] >= _LEAST_SHARE]
        return self._part(self._best(large)) if large else None

    def several(self) -> list[SlowPart]:
        """A few separate layers that hold most of it together, the largest first."""
        left = [group for group in self._sure if group.layer and "*" not in group.layer]
        found: list[Group] = []
        while left and len(found) < _MOST_OF_SEVERAL:
            found.append(self._best(left))
            left = [group for group in left if set(self._members[group]).isdisjoint(self._members[found[-1]])]
        if sum(self._shares[group] for group in found) < _SHARE_OF_SEVERAL:
            return []
        return sorted(map(self._part, found), key=lambda part: -part.share)

    @property
    def has_one_in_doubt(self) -> bool:
        return any(self._shares[group] >= _LEAST_SHARE for group in self._groups)

    def _best(self, groups: Sequence[Group]) -> Group:
        """Of the one with the most beyond its own weight, the smallest part that holds enough."""
        members, shares = self._members, self._shares
        widest = max(groups, key=lambda group: shares[group] - self._base[members[group]].sum() / self._base.sum())
        inside = [group for group in groups if set(members[group]) <= set(members[widest])]
        enough = [group for group in inside if shares[group] >= _ENOUGH_OF_A_GROUP * shares[widest]]
        return min(enough, key=lambda group: (len(members[group]), group.rank))

    def _part(self, group: Group) -> SlowPart:
        members, columns = self._members[group], self._table.columns
        return SlowPart(
            layer=group.layer,
            operation=group.kind or _slowest_operation(columns, members, self._head - self._base),
            base=self._base[members].sum(),
            head=self._head[members].sum(),
            share=min(1, self._shares[group]),
            layers=len({columns[at].layer for at in members}) if group.kind else 1,
        )


def _groups(columns: Sequence[Column]) -> dict[Group, list[int]]:
    groups = defaultdict(list)
    for at, column in enumerate(columns):
        any_number = ".".join("*" if name.isdigit() else name for name in column.layer.split("."))
        for layer in dict.fromkeys([*ancestors(column.layer), *ancestors(any_number)]):
            groups[Group(layer)].append(at)
        groups[Group("", column.kind)].append(at)
        groups[Group(column.layer, column=at)].append(at)
    return groups


def _has_only_moved(group: Group, shares: dict[Group, float]) -> bool:
    """A change of fusion can charge one layer with work that its neighbour did before."""
    return 2 * min([1, *(shares[Group(layer)] for layer in ancestors(group.layer))]) < shares[group]


def _is_out_of_proportion(members: list[int], base: Values, slower: Values) -> bool:
    own, own_loss = base[members].sum(), slower[members].sum()
    if len(members) > 1 and own > _MOST_WEIGHT * base.sum():
        return False
    rest, rest_loss = base.sum() - own, slower.sum() - own_loss
    return bool(own_loss * rest >= _TIMES_THE_REST * rest_loss * own) or len(members) == len(base)


def _is_beyond_noise(members: list[int], table: Matched) -> bool:
    """Its part of a call must be clearly larger, and larger in each of head's processes than in any of base's."""
    if len(members) == len(table.columns):
        return True
    before, after = (side.fractions[:, members].sum(axis=1) for side in (table.base, table.head))
    error = np.hypot(error_of_median(before), error_of_median(after))
    if np.median(after) - np.median(before) <= _STANDARD_ERRORS * error:
        return False
    return min(_by_process(after, table.head)) > max(_by_process(before, table.base))


def _by_process(values: Values, side: Times) -> list[float]:
    return [float(np.median(values[side.processes == number])) for number in np.unique(side.processes)]


def _slowest_operation(columns: Sequence[Column], members: list[int], slower: Values) -> str:
    lost: Counter[str] = Counter()
    for at in members:
        lost[columns[at].operation] += slower[at]
    return lost.most_common(1)[0][0]
