"""Figures, one run after another → series."""

from array import array

import numpy as np
from numpy.typing import NDArray

from abreast.compare.stats.paired import min_effect_of
from abreast.history.pairs import Pairs
from abreast.history.series import Series
from abreast.schema.history import Figure, StoredRun
from abreast.schema.units import factor


class SeriesBuilder:
    """A series that is still growing. Ten million points fit in memory only as arrays."""

    def __init__(self, first: Figure) -> None:
        self.unit = first.unit
        self.newest = first
        self.target = self.tool = ""
        self.inputs: str | None = None
        self.new_inputs: list[int] = []
        self.names: set[str] = set()
        self.positions = array("i")
        self.values = array("d")
        self.paired = array("f")  # For each paired run: its position, its base's, the change, its error, the count.

    def add(self, position: int, base: int | None, figure: Figure, run: StoredRun, name: str) -> None:
        self.newest, self.target, self.tool = figure, run.target, run.tool
        self.names.add(name)
        inputs = run.benchmarks[name].inputs or self.inputs
        if self.inputs and inputs != self.inputs:
            self.new_inputs.append(position)
        self.inputs = inputs
        self.positions.append(position)
        self.values.append(figure.value * (factor(figure.unit, self.unit) or 1))
        if base is not None and base < position and figure.change is not None and figure.error is not None:
            self.paired.extend((position, base, figure.change, figure.error, figure.count))

    def build(self, benchmark: str, metric: str, hardware: str) -> Series:
        newest = self.newest
        values = np.frombuffer(self.values) * (factor(self.unit, newest.unit) or 1)
        positions, starts, counts = np.unique(self.positions, return_index=True, return_counts=True)
        medians = values[starts]
        for point in np.flatnonzero(counts > 1):
            medians[point] = np.median(values[starts[point] : starts[point] + counts[point]])
        return Series(
            benchmark=benchmark,
            former_names=sorted(self.names - {benchmark}),
            target=self.target,
            is_imported=not self.tool.startswith("abreast"),
            metric=metric,
            hardware=hardware,
            unit=newest.unit,
            exact=newest.exact,
            better=newest.better,
            min_effect=min_effect_of(metric, newest.min_effect),
            follows=newest.follows,
            positions=positions,
            values=medians,
            new_inputs=self.new_inputs,
            pairs=self._pairs(positions) if self.paired else None,
        )

    def _pairs(self, positions: NDArray[np.intc]) -> Pairs:
        heads, bases, *figures = np.frombuffer(self.paired, np.float32).reshape(-1, 5).T
        points = np.searchsorted(positions, heads)
        # A pair that reaches back past the point before would show that point's change a second time.
        previous = positions[points - 1]
        usable = (points > 0) & (bases >= previous)
        table = np.full((3, len(positions)), np.nan, np.float32)
        table[:, points[usable]] = np.array(figures)[:, usable]
        adjacent = np.zeros(len(positions), bool)
        adjacent[points[usable]] = (bases == previous)[usable]
        return Pairs(ratios=np.log1p(table[0]), errors=table[1], counts=table[2], adjacent=adjacent)


def builder_for(builders: list[SeriesBuilder], figure: Figure) -> SeriesBuilder:
    """Figures whose units do not convert go to separate series, and so are never compared."""
    for builder in builders:
        if factor(figure.unit, builder.unit):
            return builder
    builders.append(SeriesBuilder(figure))
    return builders[-1]
