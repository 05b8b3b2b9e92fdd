"""Two sides' profiles as one table, with a column for each operation of each layer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from abreast.schema.explanations import Change
from abreast.worker import Span, Spans

Values = NDArray[np.float64]

_NAMED = 2


@dataclass(frozen=True)
class Column:
    layer: str
    operation: str
    kind: str
    change: Change | None = None
    before: str | None = None


@dataclass(frozen=True)
class Times:
    """One side's calls."""

    milliseconds: Values  # A row for each call, with the table's columns.
    processes: NDArray[np.int64]  # Which one made each call.

    @property
    def totals(self) -> Values:
        return np.asarray(self.milliseconds.sum(axis=1))

    @cached_property
    def fractions(self) -> Values:
        """A machine's speed changes from call to call. An operation's part of its own call does not."""
        return self.milliseconds / self.totals[:, np.newaxis]


@dataclass(frozen=True)
class Matched:
    columns: list[Column]
    base: Times
    head: Times


class _Side:
    def __init__(self, processes: Sequence[Spans], by_place: bool) -> None:
        self.nodes = processes[0].nodes
        self.calls: list[tuple[int, Counter[tuple[str, str]]]] = []
        self.kinds: dict[tuple[str, str], str] = {}
        counts: list[Counter[tuple[str, str]]] = []
        for number, process in enumerate(processes):
            for call in process.calls[1:] or process.calls:  # The first is cold.
                times: Counter[tuple[str, str]] = Counter()
                counts.append(Counter())
                for span in call:
                    key = layer_of(span, by_place), span.operation
                    times[key] += max(0, span.nanoseconds)
                    counts[-1][key] += 1
                    self.kinds[key] = span.kind or span.operation
                if times.total():
                    self.calls.append((number, times))
        self.operations: dict[str, dict[str, int]] = defaultdict(dict)  # By layer, each with its count in a call.
        for key in self.kinds:
            if count := median_low(found[key] for found in counts):
                self.operations[key[0]][key[1]] = count

    def times(self, keys: Sequence[Sequence[tuple[str, str]]]) -> Times:
        rows = [[sum(times[key] for key in column) / 1e6 for column in keys] for _, times in self.calls]
        return Times(np.array(rows), np.array([number for number, _ in self.calls]))


def layer_of(span: Span, by_place: bool) -> str:
    return span.layer or (span.place if by_place else "")


def has_times(processes: Sequence[Spans]) -> bool:
    return any(span.nanoseconds > 0 for process in processes for call in process.calls[-1:] for span in call)


def matched(base: Sequence[Spans], head: Sequence[Spans]) -> Matched:
    """Each side has a profile from each of its processes."""
    by_place = base[0].source == head[0].source  # In another file, the same line is another operation.
    before, after = _Side(base, by_place), _Side(head, by_place)
    columns: list[Column] = []
    keys: list[list[tuple[str, str]]] = []
    for layer in dict.fromkeys([*after.operations, *before.operations]):
        for column, operations in _columns_of(layer, before, after):
            columns.append(column)
            keys.append([(layer, operation) for operation in operations])
    return Matched(columns, before.times(keys), after.times(keys))


def _columns_of(layer: str, before: _Side, after: _Side) -> list[tuple[Column, list[str]]]:
    """Each with the operations that it sums. Those that only one side has are taken to replace each other."""
    old, new = before.operations.get(layer, {}), after.operations.get(layer, {})
    is_the_same_layer = layer in after.nodes and before.nodes.get(layer) == after.nodes[layer]

    def change(more: int) -> Change | None:
        if more > 0:
            return "split" if is_the_same_layer else "added"
        if more < 0:
            return "fused" if is_the_same_layer else "removed"
        return None

    kinds = before.kinds | after.kinds
    gone, come = [name for name in old if name not in new], [name for name in new if name not in old]
    replaced = [*come, *gone] if gone and come else []
    found = []
    for name in dict.fromkeys([*new, *old]):
        if name not in replaced:
            found.append((Column(layer, name, kinds[layer, name], change(new.get(name, 0) - old.get(name, 0))), [name]))
    if replaced:
        more = sum(new[name] for name in come) - sum(old[name] for name in gone)
        what = change(more) if is_the_same_layer else None
        come.sort(key=lambda name: -after.calls[-1][1][layer, name])
        found.append((Column(layer, _listed(come), kinds[layer, come[0]], what or "replaced", _listed(gone)), replaced))
    return found


def _listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + rest
