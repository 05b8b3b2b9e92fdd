"""Stored runs, turned into one series for each benchmark, metric and hardware, in git's order."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from abreast import terminal
from abreast.compare.aliases import renamed
from abreast.compare.paired import min_effect_of
from abreast.git import Repository
from abreast.history.changes import Change, Trend, Values, trend_of
from abreast.history.commits import Commit, line_to, shallow_hint
from abreast.history.pairs import Pairs, trend_with_pairs
from abreast.history.store import Store
from abreast.schema.history import Entry, Failure, Figure, StoredRun
from abreast.schema.names import matches
from abreast.schema.units import factor


@dataclass(frozen=True)
class Selection:
    """Which part of history to read. What is left empty selects everything."""

    ref: str = "HEAD"
    models: Sequence[str] = ()
    targets: Sequence[str] = ()
    metrics: Sequence[str] = ()


@dataclass(frozen=True)
class Series:
    benchmark: str
    former_names: list[str]
    target: str
    metric: str
    hardware: str
    unit: str
    exact: bool
    better: Literal["lower", "higher"]
    min_effect: float
    follows: str | None
    positions: NDArray[np.intc]  # Of each point's commit in `History.commits`.
    values: Values  # The median of that commit's runs.
    pairs: Pairs | None

    @cached_property
    def trend(self) -> Trend:
        if self.pairs:
            return trend_with_pairs(self.values, self.pairs, self.min_effect)
        return trend_of(self.values, self.min_effect, self.exact)

    def is_worse(self, change: Change) -> bool:
        return (change.after > change.before) == (self.better == "lower")


@dataclass(frozen=True)
class Failing:
    """A benchmark that its newest run did not expect to fail."""

    benchmark: str
    target: str
    since: int
    failure: Failure


@dataclass(frozen=True)
class History:
    commits: list[Commit]  # From the oldest that has a run, and also those that have none.
    measured: list[int]  # The positions of those that have.
    series: list[Series]
    failing: list[Failing]
    problems: list[str]

    def changes(self) -> list[tuple[Series, Change]]:
        """Newest first, then largest. A metric that only restates another adds none."""
        found = [(series, change) for series in self.series if not series.follows for change in series.trend.changes]
        return sorted(found, key=lambda pair: (-pair[0].positions[pair[1].end], -pair[1].magnitude))


@dataclass
class Reader:
    """Walks the selected runs along the line of commits."""

    store: Store
    repository: Repository
    aliases: Mapping[str, str]
    selection: Selection = Selection()
    _names: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._labels = self.store.labels()
        line = line_to(self.repository, self.selection.ref)
        first = next((position for position, commit in enumerate(line) if commit.id in self._labels), len(line))
        self.commits = line[first:]
        self.measured = [position for position, commit in enumerate(self.commits) if commit.id in self._labels]
        if strays := len(self._labels) - len(self.measured):
            what = f"Left out the runs of {strays} commits that are not first-parent ancestors of {self.selection.ref}."
            terminal.log(what + shallow_hint(self.repository))

    def entries(self) -> Iterator[tuple[int, StoredRun, list[tuple[str, str, Entry]]]]:
        """Each run's position, the run, and its selected benchmarks as (newest name, stored name, entry)."""
        positions = {self.commits[position].id: position for position in self.measured}
        labels = [label for commit in positions for label in self._labels[commit]]
        with terminal.activity("Reading history", len(labels)) as progress:
            for done, run in enumerate(self.store.runs(labels)):
                progress(done)
                if not self.selection.targets or run.target in self.selection.targets:
                    named = ((self._name(stored, entry), stored, entry) for stored, entry in run.benchmarks.items())
                    yield positions[run.commit], run, [(name, stored, entry) for name, stored, entry in named if name]

    def figures(self, entry: Entry) -> Mapping[str, Figure]:
        wanted = self.selection.metrics
        return {name: figure for name, figure in entry.figures.items() if name in wanted} if wanted else entry.figures

    def history(self) -> History:
        tracks: dict[tuple[str, str, str], list[_Track]] = {}
        failing: dict[tuple[str, str], Failing] = {}
        last_failed: dict[tuple[str, str], int] = {}
        last_run: dict[tuple[str, str], int] = {}
        positions = {commit.id: position for position, commit in enumerate(self.commits)}
        for position, run, entries in self.entries():
            hardware, base = run.machine.hardware, positions.get(run.base or "")
            last_run[run.target, hardware] = position
            for name, stored, entry in entries:
                if entry.failure and not entry.failure.expected:
                    since = failing[name, hardware].since if (name, hardware) in failing else position
                    failing[name, hardware] = Failing(name, run.target, since, entry.failure)
                    last_failed[name, hardware] = position
                elif failing:
                    failing.pop((name, hardware), None)
                for metric, figure in self.figures(entry).items():
                    track = _track_for(tracks.setdefault((name, metric, hardware), []), figure)
                    track.add(position, base, figure, run.target, stored)
        series = [track.series(*key) for key in sorted(tracks) for track in tracks.pop(key)]
        # A benchmark that was failing when it was deleted fails no longer.
        still = [one for key, one in sorted(failing.items()) if last_failed[key] == last_run[one.target, key[1]]]
        return History(self.commits, self.measured, series, still, self.store.damaged)

    def _name(self, stored: str, entry: Entry) -> str | None:
        """The benchmark's newest name, if it is selected."""
        if stored not in self._names:
            name, globs = renamed(stored, self.aliases), self.selection.models
            chosen = not globs or matches(globs, name, renamed(entry.model, self.aliases))
            self._names[stored] = name if chosen else None
        return self._names[stored]


class _Track:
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

    def _pairs(self, positions: NDArray[np.intc]) -> Pairs:
        at, base, *figures = np.frombuffer(self.paired, np.float32).reshape(-1, 5).T
        points = np.searchsorted(positions, at)
        # A pair that reaches back past the point before would show that point's change a second time.
        previous = positions[points - 1]
        usable = (points > 0) & (base >= previous)
        table = np.full((3, len(positions)), np.nan, np.float32)
        table[:, points[usable]] = np.array(figures)[:, usable]
        whole = np.zeros(len(positions), bool)
        whole[points[usable]] = (base == previous)[usable]
        return Pairs(np.log1p(table[0]), table[1], table[2], whole)

    def series(self, benchmark: str, metric: str, hardware: str) -> Series:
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


def _track_for(tracks: list[_Track], figure: Figure) -> _Track:
    """Figures whose units do not convert go to separate tracks, and so are never compared."""
    for track in tracks:
        if factor(figure.unit, track.unit):
            return track
    tracks.append(_Track(figure))
    return tracks[-1]
