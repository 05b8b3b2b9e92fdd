"""Reading stored runs, commit by commit, into series."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

import numpy as np
from numpy.typing import NDArray

from abreast import terminal
from abreast.compare.aliases import renamed
from abreast.compare.stats.paired import min_effect_of
from abreast.git import Repository
from abreast.history.commits import first_parents, shallow_hint
from abreast.history.pairs import Pairs
from abreast.history.series import Failing, History, Series
from abreast.history.store import RunFile, Store
from abreast.schema.history import Figure, StoredBenchmark, StoredRun
from abreast.schema.names import matches
from abreast.schema.units import factor


@dataclass(frozen=True)
class HistoryFilter:
    """Which part of history to read. What is left empty selects everything."""

    ref: str = "HEAD"
    models: Sequence[str] = ()
    targets: Sequence[str] = ()
    metrics: Sequence[str] = ()


@dataclass
class Reader:
    """Reads the runs that pass the filter, oldest commit first."""

    store: Store
    repository: Repository
    aliases: Mapping[str, str]
    filter: HistoryFilter = HistoryFilter()
    _names: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._files = self.store.files()
        ancestors = first_parents(self.repository, self.filter.ref)
        self.commits = list(dropwhile(lambda commit: commit.id not in self._files, ancestors))
        self.measured = [position for position, commit in enumerate(self.commits) if commit.id in self._files]
        self._positions = {commit.id: position for position, commit in enumerate(self.commits)}
        if others := len(self._files) - len(self.measured):
            what = f"Left out the runs of {others} commits that are not first-parent ancestors of {self.filter.ref}."
            terminal.log(what + shallow_hint(self.repository))

    def runs(self) -> Iterator[tuple[int, StoredRun]]:
        """Each selected run, with the position of its commit."""
        files: list[RunFile] = []
        for position in self.measured:
            files += self._files[self.commits[position].id]
        with terminal.activity("Reading history", len(files)) as progress:
            for done, run in enumerate(self.store.runs(files)):
                progress(done)
                if not self.filter.targets or run.target in self.filter.targets:
                    yield self._positions[run.commit], run

    def benchmarks(self, run: StoredRun) -> Iterator[tuple[str, str, StoredBenchmark]]:
        """Each selected benchmark of a run, after its current name and the name that it was stored under."""
        for stored_name, benchmark in run.benchmarks.items():
            if stored_name not in self._names:
                self._names[stored_name] = self._name_if_selected(stored_name, benchmark)
            if name := self._names[stored_name]:
                yield name, stored_name, benchmark

    def figures(self, benchmark: StoredBenchmark) -> Mapping[str, Figure]:
        """A benchmark's selected figures, by metric."""
        if not self.filter.metrics:
            return benchmark.figures
        return {metric: figure for metric, figure in benchmark.figures.items() if metric in self.filter.metrics}

    def history(self) -> History:
        builders: dict[tuple[str, str, str], list[_SeriesBuilder]] = {}
        failures = _FailureTracker()
        for position, run in self.runs():
            hardware = run.machine.hardware
            base = self._positions.get(run.base or "")
            failures.add_run(position, run.target, hardware)
            for name, stored_name, benchmark in self.benchmarks(run):
                failures.add_benchmark(position, run.target, hardware, name, benchmark)
                for metric, figure in self.figures(benchmark).items():
                    builder = _builder_for(builders.setdefault((name, metric, hardware), []), figure)
                    builder.add(position, base, figure, run.target, stored_name)
        series = []
        for key in sorted(builders):
            series += [builder.build(*key) for builder in builders.pop(key)]  # Popping frees their arrays.
        return History(self.commits, self.measured, series, failures.still_failing(), self.store.damaged)

    def _name_if_selected(self, stored_name: str, benchmark: StoredBenchmark) -> str | None:
        name = renamed(stored_name, self.aliases)
        globs = self.filter.models
        if globs and not matches(globs, name, renamed(benchmark.model, self.aliases)):
            return None
        return name


class _FailureTracker:
    """Follows which benchmarks are failing on each kind of hardware, and since when."""

    def __init__(self) -> None:
        self._failing: dict[tuple[str, str], Failing] = {}  # By benchmark and hardware.
        self._last_failure: dict[tuple[str, str], int] = {}  # Likewise.
        self._last_run: dict[tuple[str, str], int] = {}  # By target and hardware.

    def add_run(self, position: int, target: str, hardware: str) -> None:
        self._last_run[target, hardware] = position

    def add_benchmark(self, position: int, target: str, hardware: str, name: str, benchmark: StoredBenchmark) -> None:
        key = (name, hardware)
        if benchmark.failure and not benchmark.failure.expected:
            since = self._failing[key].since if key in self._failing else position
            self._failing[key] = Failing(name, target, since, benchmark.failure)
            self._last_failure[key] = position
        elif self._failing:
            self._failing.pop(key, None)

    def still_failing(self) -> list[Failing]:
        """Those that failed in their target's last run. One that was failing when it was deleted is left out."""
        found = []
        for (name, hardware), failing in sorted(self._failing.items()):
            if self._last_failure[name, hardware] == self._last_run[failing.target, hardware]:
                found.append(failing)
        return found


class _SeriesBuilder:
    """A series that is still growing. Ten million points fit in memory only as arrays."""

    def __init__(self, first: Figure) -> None:
        self.unit = first.unit
        self.newest = first
        self.target = ""
        self.names: set[str] = set()
        self.positions = array("i")
        self.values = array("d")
        self.paired = array("f")  # For each paired run: its position, its base's, the change, its error, the count.

    def add(self, position: int, base: int | None, figure: Figure, target: str, name: str) -> None:
        self.newest, self.target = figure, target
        self.names.add(name)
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
            metric=metric,
            hardware=hardware,
            unit=newest.unit,
            exact=newest.exact,
            better=newest.better,
            min_effect=min_effect_of(metric, newest.min_effect),
            follows=newest.follows,
            positions=positions,
            values=medians,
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


def _builder_for(builders: list[_SeriesBuilder], figure: Figure) -> _SeriesBuilder:
    """Figures whose units do not convert go to separate series, and so are never compared."""
    for builder in builders:
        if factor(figure.unit, builder.unit):
            return builder
    builders.append(_SeriesBuilder(figure))
    return builders[-1]
