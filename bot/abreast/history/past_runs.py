"""Searching the ancestors of a commit for past runs of a job's benchmarks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, islice
from typing import NamedTuple

from abreast.compare.aliases import renamed
from abreast.history.store import RunFile, Store, hardware_key, target_key
from abreast.schema.history import StoredBenchmark, StoredRun
from abreast.schema.results import Results, SideFacts

RUNS_FOR_NOISE = 30
COMMITS_SEARCHED = 100
"""Of the ancestors that have runs of the target on this hardware."""

_COMMITS_SEARCHED_ON_OTHER_HARDWARE = 3


class PastRun(NamedTuple):
    """One run of one benchmark."""

    commit: str
    hardware: str
    benchmark: StoredBenchmark
    only_compiled: bool


class PastRuns(NamedTuple):
    nearest: SideFacts | None  # The nearest ancestor that ran the target.
    by_benchmark: dict[str, list[PastRun]]  # By a benchmark's current name, nearest first.


class AncestorSearch:
    """Finds runs of the target of `results`. `ancestors` holds each ancestor's files, nearest first."""

    def __init__(
        self, store: Store, ancestors: list[list[RunFile]], results: Results, aliases: Mapping[str, str]
    ) -> None:
        self._store = store
        self._ancestors = ancestors
        self._aliases = aliases
        self._target = results.target
        self._hardware_key = hardware_key(results.machine.hardware)
        former_targets = [old.split("/")[2] for old in aliases if old.count("/") >= 2]
        self._target_keys = set(map(target_key, [results.target, *former_targets]))
        # An alias never renames a benchmark that head still has.
        self._current_names = {benchmark.id: benchmark.id for benchmark in results.benchmarks if benchmark.head}

    def on_this_hardware(self, wanted: set[str]) -> PastRuns:
        commits = islice(self._commits(same_hardware=True), COMMITS_SEARCHED)
        return self._read(commits, wanted, enough=RUNS_FOR_NOISE)

    def on_other_hardware(self, wanted: set[str]) -> PastRuns:
        commits = islice(self._commits(same_hardware=False), _COMMITS_SEARCHED_ON_OTHER_HARDWARE)
        return self._read(commits, wanted, enough=1)

    def _commits(self, same_hardware: bool) -> Iterator[list[RunFile]]:
        """The target's files, for each ancestor that has any."""
        for files in self._ancestors:
            matching = []
            for file in files:
                is_same = file.hardware == self._hardware_key
                if file.target in self._target_keys and is_same == same_hardware:
                    matching.append(file)
            if matching:
                yield matching

    def _read(self, commits: Iterable[list[RunFile]], wanted: set[str], enough: int) -> PastRuns:
        """Read commit after commit until every wanted benchmark has enough runs that passed."""
        nearest: SideFacts | None = None
        by_benchmark: dict[str, list[PastRun]] = defaultdict(list)
        lacking = set(wanted)

        def is_needed(stored_name: str) -> bool:
            # The nearest commit is read whole, to find the benchmarks that head has removed.
            return nearest is None or self._current_name(stored_name) in lacking

        all_runs = self._store.runs(chain.from_iterable(commits), is_needed)
        for _, runs in groupby(all_runs, lambda run: run.commit):
            for run in sorted(runs, key=_start_time, reverse=True):
                hardware = run.machine.hardware
                unrun = set(map(self._current_name, run.unrun or ()))
                for name, benchmark in self._benchmarks_of_target(run):
                    by_benchmark[name].append(PastRun(run.commit, hardware, benchmark, name in unrun))
                    if nearest is None:
                        nearest = SideFacts(commit=run.commit, origin="history", packages=run.packages)
            lacking = {name for name in lacking if not _has_enough(by_benchmark.get(name, []), enough)}
            if nearest and not lacking:
                break
        return PastRuns(nearest, dict(by_benchmark))

    def _benchmarks_of_target(self, run: StoredRun) -> Iterator[tuple[str, StoredBenchmark]]:
        """By their current names. Another target's run has some if an alias has moved them to this target."""
        for stored_name, benchmark in run.benchmarks.items():
            name = self._current_name(stored_name)
            if run.target == self._target or name.split("/")[2:3] == [self._target]:
                yield name, benchmark

    def _current_name(self, stored_name: str) -> str:
        if stored_name not in self._current_names:
            self._current_names[stored_name] = renamed(stored_name, self._aliases)
        return self._current_names[stored_name]


def _has_enough(past: list[PastRun], enough: int) -> bool:
    if len(past) < enough:
        return False
    return sum(not run.benchmark.failure for run in past) >= enough


def _start_time(run: StoredRun) -> float:
    return run.started.timestamp() if run.started else 0
