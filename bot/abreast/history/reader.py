"""Reading stored runs, commit by commit, into series."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby

from abreast import terminal
from abreast.compare.aliases import renamed
from abreast.git import Repository
from abreast.history import checkpoint
from abreast.history.commits import first_parents, shallow_hint
from abreast.history.gaps import GapTracker, Sighting
from abreast.history.series import History
from abreast.history.series_builder import SeriesBuilder, builder_for
from abreast.history.store import RunFile, Store
from abreast.history.versions import Versions
from abreast.schema.history import Figure, StoredBenchmark, StoredRun
from abreast.schema.names import matches

_UNSETTLED_COMMITS = 50  # A slow runner may still add to these, so no checkpoint holds them.


@dataclass(frozen=True)
class HistoryFilter:
    """Which part of history to read. What is left empty selects everything."""

    ref: str = "HEAD"
    models: Sequence[str] = ()
    targets: Sequence[str] = ()
    metrics: Sequence[str] = ()


@dataclass
class _Reading:
    """What the commits so far have given."""

    builders: dict[tuple[str, str, str], list[SeriesBuilder]] = field(default_factory=dict)
    tracker: GapTracker = field(default_factory=GapTracker)
    causes: dict[tuple[str, str, int], str] = field(default_factory=dict)
    versions: Versions = field(default_factory=Versions)
    own_targets: set[str] = field(default_factory=set)  # Those that abreast ran, and no other tool.


@dataclass
class Reader:
    """Reads the runs that pass the filter, oldest commit first."""

    store: Store
    repository: Repository
    aliases: Mapping[str, str]
    filter: HistoryFilter = HistoryFilter()
    configured: Collection[str] = ()  # The targets of today's config. Others that abreast once ran are retired.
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

    def runs(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, StoredRun]]:
        """Each selected run, with the position of its commit."""
        files: list[RunFile] = []
        for commit in self.commits[start:stop]:
            files += self._files.get(commit.id, [])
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
        reading = self._reading()
        if self.configured:
            for target in sorted(reading.own_targets.difference(self.configured)):
                last = reading.tracker.pass_counts[target][-1].position
                if last < len(self.commits) - 1:
                    reading.tracker.retire_target(last + 1, target)
        series = []
        for key in sorted(reading.builders):
            series += [builder.build(*key) for builder in reading.builders.pop(key)]  # Popping frees their arrays.
        return History(
            commits=self.commits,
            measured=self.measured,
            series=series,
            gaps=reading.tracker.gaps,
            pass_counts=reading.tracker.pass_counts,
            causes=reading.causes,
            versions=reading.versions,
            problems=self.store.damaged,
        )

    def _reading(self) -> _Reading:
        done, reading = 0, _Reading()
        settled = len(self.commits) - _UNSETTLED_COMMITS
        if settled > 0 and self.filter == HistoryFilter(self.filter.ref):
            done, reading = checkpoint.load(self.repository, self._identity) or (done, reading)
            if settled - done > _UNSETTLED_COMMITS:
                damaged = len(self.store.damaged)
                self._read(reading, done, settled)
                done = settled
                if len(self.store.damaged) == damaged:  # A damaged file may be restored under the same name.
                    checkpoint.save(self.repository, self._identity, done, reading)
        self._read(reading, done, None)
        return reading

    def _identity(self, count: int) -> str:
        """A file's name holds the digest of its content."""
        names = [str(self.store.storage), repr(sorted(self.aliases.items())), str(min(count, len(self.commits)))]
        for commit in self.commits[:count]:
            names += [commit.id, *(file.name for file in self._files.get(commit.id, []))]
        return "\n".join(names)

    def _read(self, reading: _Reading, start: int, stop: int | None) -> None:
        for position, runs in groupby(self.runs(start, stop), lambda found: found[0]):
            reading.tracker.add_commit(position, [self._add_run(reading, position, run) for _, run in runs])

    def _add_run(self, reading: _Reading, position: int, run: StoredRun) -> Sighting:
        hardware, base, benchmarks = run.machine.hardware, self._positions.get(run.base or ""), {}
        reading.versions.add(position, run)
        if run.tool.startswith("abreast"):
            reading.own_targets.add(run.target)
        for name, stored_name, benchmark in self.benchmarks(run):
            benchmarks[name] = benchmark
            if benchmark.cause:
                reading.causes[name, hardware, position] = benchmark.cause
            for metric, figure in self.figures(benchmark).items():
                builder = builder_for(reading.builders.setdefault((name, metric, hardware), []), figure)
                builder.add(position, base, figure, run, stored_name)
        unrun = None if run.unrun is None else [renamed(name, self.aliases) for name in run.unrun]
        return Sighting(run.target, hardware, benchmarks, unrun, run.narrowed, run.error)

    def _name_if_selected(self, stored_name: str, benchmark: StoredBenchmark) -> str | None:
        name = renamed(stored_name, self.aliases)
        globs = self.filter.models
        if globs and not matches(globs, name, renamed(benchmark.model, self.aliases)):
            return None
        return name
