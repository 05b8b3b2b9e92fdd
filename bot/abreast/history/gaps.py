"""When each benchmark failed or was retired, and how many of a target's benchmarks passed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from abreast.schema.history import StoredBenchmark, StoredFailure
from abreast.schema.names import driver_of

GapKind = Literal["failed", "xfailed", "retired"]

COMPILING = ("fetch", "import", "compile")

_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")


@dataclass
class Gap:
    """Commits at which a benchmark gave no figures, for one reason. Commits are positions in `History.commits`."""

    kind: GapKind
    benchmark: str  # It is empty where the whole target could not be set up.
    target: str
    hardware: str
    since: int
    good: int | None  # The last commit before it at which the benchmark passed.
    failure: StoredFailure = field(default_factory=StoredFailure)
    cause: str | None = None
    until: int | None = None  # The first commit after it.

    @property
    def subject(self) -> tuple[str, str]:
        return self.benchmark, self.hardware if self.benchmark else self.target

    def covers(self, position: int) -> bool:
        return self.since <= position and (self.until is None or position < self.until)


class Sighting(NamedTuple):
    """What one run says of which benchmarks exist and work. Names are the current ones."""

    target: str
    hardware: str
    benchmarks: Mapping[str, StoredBenchmark]
    unrun: Sequence[str] | None
    narrowed: bool
    error: str | None

    @property
    def executed(self) -> set[str]:
        """The benchmarks that it did more than compile."""
        return set(self.benchmarks).difference(self.unrun or ())


class PassCount(NamedTuple):
    position: int
    passing: int
    total: int


class GapTracker:
    """Only a run can end a failure: one that passes the stage that failed, or shows the benchmark to be gone."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self.pass_counts: dict[str, list[PassCount]] = defaultdict(list)
        self._open: dict[tuple[str, str], Gap] = {}  # By benchmark and hardware.
        self._broken: dict[str, Gap] = {}  # By target. A side that could not be set up may not know its device.
        self._last_set_up: dict[str, int] = {}
        self._last_pass: dict[tuple[str, str], int] = {}
        self._last_compile: dict[tuple[str, str], int] = {}
        self._living: dict[str, dict[str, set[str]]] = defaultdict(dict)  # By target, and then by hardware.

    def add_commit(self, position: int, sightings: Sequence[Sighting]) -> None:
        for target in dict.fromkeys(sighting.target for sighting in sightings):
            own = [sighting for sighting in sightings if sighting.target == target]
            ran = [sighting for sighting in own if sighting.error is None]
            self._note_setup(position, target, None if ran else own[0])
            for hardware in dict.fromkeys(sighting.hardware for sighting in ran):
                self._note_outcomes(position, target, hardware, ran)
            for hardware in self._living[target]:
                self._note_removals(position, target, hardware, ran)
            self._count(position, target)

    def retire_target(self, position: int, target: str) -> None:
        self._note_setup(position, target, None)
        for hardware, names in self._living.pop(target, {}).items():
            for name in sorted(names):
                self._begin(Gap("retired", name, target, hardware, position, None))
        self.pass_counts.pop(target, None)

    def _note_setup(self, position: int, target: str, broken: Sighting | None) -> None:
        if broken is None:
            self._last_set_up[target] = position
            if gap := self._broken.pop(target, None):
                gap.until = position
            return
        failure = StoredFailure(message=broken.error or "")
        gap = Gap("failed", "", target, broken.hardware, position, self._last_set_up.get(target), failure)
        self._broken[target] = self._continued(self._broken.get(target), gap)

    def _note_outcomes(self, position: int, target: str, hardware: str, ran: Sequence[Sighting]) -> None:
        outcomes: dict[str, StoredBenchmark] = {}
        executed: set[str] = set()
        for sighting in ran:
            if sighting.hardware == hardware:
                failed = {name: outcome for name, outcome in outcomes.items() if outcome.failure}
                outcomes |= {**sighting.benchmarks, **failed}
                executed |= sighting.executed
        self._living[target].setdefault(hardware, set()).update(outcomes)
        for other, by_hardware in self._living.items():  # An alias may have moved a benchmark to this target.
            if other != target and hardware in by_hardware:
                by_hardware[hardware].difference_update(outcomes)
        for name, outcome in outcomes.items():
            key = name, hardware
            if failure := outcome.failure:
                kind: GapKind = "xfailed" if failure.expected else "failed"
                good = self._last_compile if failure.stage in COMPILING else self._last_pass
                self._begin(Gap(kind, name, target, hardware, position, good.get(key), failure, outcome.cause))
            else:
                self._note_pass(position, key, only_compiled=name not in executed)

    def _note_pass(self, position: int, key: tuple[str, str], only_compiled: bool) -> None:
        self._last_compile[key] = position
        if not only_compiled:
            self._last_pass[key] = position
        gap = self._open.get(key)
        if gap and (not only_compiled or gap.kind == "retired" or gap.failure.stage in COMPILING):
            self._open.pop(key).until = position

    def _note_removals(self, position: int, target: str, hardware: str, ran: Sequence[Sighting]) -> None:
        """A run that lists what its target selects speaks for every machine. Another speaks only for its own."""
        telling = [one for one in ran if not one.narrowed and (one.hardware == hardware or one.unrun is not None)]
        if not telling:
            return
        passed = {name for one in ran for name in one.executed if not one.benchmarks[name].failure}
        executed = {name for one in ran for name in one.executed}
        unrun = {name for one in telling for name in one.unrun or ()} - executed
        known, living = unrun.union(*(one.benchmarks for one in ran)), self._living[target][hardware]
        for name in sorted(living - known):
            # A driver names its own figures, and a run its own kernels, so no listing has them.
            driver = driver_of(name, known)
            if (driver and driver not in passed) or (name.startswith("kernel:") and unrun):
                continue
            living.remove(name)
            self._begin(Gap("retired", name, target, hardware, position, None))

    def _count(self, position: int, target: str) -> None:
        living = set().union(*self._living[target].values())
        failing = {gap.benchmark for gap in self._open.values() if gap.target == target and gap.kind != "retired"}
        passing = 0 if target in self._broken else len(living - failing)
        self.pass_counts[target].append(PassCount(position, passing, len(living)))

    def _begin(self, gap: Gap) -> None:
        key = gap.benchmark, gap.hardware
        self._open[key] = self._continued(self._open.get(key), gap)

    def _continued(self, earlier: Gap | None, gap: Gap) -> Gap:
        """The gap that is open now: the earlier one, unless the reason has changed."""
        if earlier and _reason(earlier) == _reason(gap):
            earlier.failure, earlier.target = gap.failure, gap.target
            return earlier
        if earlier:
            earlier.until = gap.since
        self.gaps.append(gap)
        return gap


def _reason(gap: Gap) -> tuple[str, str | None, str]:
    """Sizes of errors, line numbers and scratch paths differ from run to run."""
    return gap.kind, gap.failure.stage, _WORD_WITH_A_DIGIT.sub("", gap.failure.message.partition("\n")[0])
