"""Timing calls. docs/verdicts.md gives the reasons for each step."""

import gc
import os
import resource
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_WARM_STEP_NS = 500_000
_WARM_LIMIT_NS = 1_000_000_000
_STEADY = 0.97
_LONG_CALL_NS = 10_000_000
_SHORTEST_CALL_TO_CLOCK_NS = 20_000  # Reading the clock around a shorter one would show in its time.
_MOST_CALL_TIMES = 1000


class Timed(NamedTuple):
    """Nanoseconds."""

    wall: int
    queued: int  # The part for which other programs held the core.
    stalled: int  # For which one of several threads waited for a core that none of the others had.


class Stopwatch:
    def __init__(self, call: Callable[[], None], restore: Callable[[], None] | None, on_cpu: bool = True) -> None:
        """A device works on while the host is off its core, so only `on_cpu` is that time taken off."""
        self._call, self._restore, self._on_cpu = call, restore, on_cpu
        self._cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._threads: list[int] = []
        self._clocks_each_call = False
        self._call_times: list[int] = []
        gc.freeze()  # Else a collection walks every object that the libraries made.

    def warm_up(self, at_least: int, best: float = float("inf")) -> float:
        """Call until it stops getting faster than `best` nanoseconds. Gives the nanoseconds of a call.

        The limit counts each call at the best time, so one that compiles or loads something uses none of it up.
        """
        steady, calls, made = 0, 1, 0
        while made < at_least or (steady < (1 if best > _LONG_CALL_NS else 2) and made * best < _WARM_LIMIT_NS):
            each = self.batch(calls).wall / calls
            made += calls
            steady = steady + 1 if each >= best * _STEADY else 0
            best = min(best, each)
            calls = max(1, round(_WARM_STEP_NS / max(best, 1)))
        if self._on_cpu:  # By now the engine has started its threads.
            self._threads = [os.open(path, os.O_RDONLY) for path in Path("/proc/self/task").glob("*/schedstat")]
        self._clocks_each_call = best >= _SHORTEST_CALL_TO_CLOCK_NS
        return best

    def call_times(self) -> list[int]:
        """The nanoseconds of the last timed calls, if they are long enough to be clocked singly."""
        return self._call_times[-_MOST_CALL_TIMES:]

    @property
    def sees_lost_time(self) -> bool:
        return bool(self._threads)

    def restore(self) -> None:
        if self._restore:
            self._restore()

    def forget(self) -> None:
        self._call_times.clear()

    def batch(self, calls: int) -> Timed:
        if self._restore is None:
            return self._span(calls)
        spans = []
        for _ in range(calls):
            self._restore()
            spans.append(self._span(1))
        return Timed(*map(sum, zip(*spans, strict=True)))

    def _span(self, calls: int) -> Timed:
        call, repeat = self._call, range(calls)
        sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        cpu = time.process_time_ns()
        # Reading a CPU clock often ends a time slice, so that must happen outside both of these.
        waits = self._waits()
        ends = [time.perf_counter_ns()]
        if self._clocks_each_call:
            for _ in repeat:
                call()
                ends.append(time.perf_counter_ns())
        else:
            for _ in repeat:
                call()
            ends.append(time.perf_counter_ns())
        wall = ends[-1] - ends[0]
        waited = self._waits()
        cpu = time.process_time_ns() - cpu
        has_slept = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw > sleeps
        queued = max((after - before for before, after in zip(waits, waited, strict=True)), default=0)
        timed = self._with_what_was_lost(wall, cpu, queued, has_slept)
        if self._clocks_each_call:
            lost = timed.queued if calls == 1 else 0  # Of several calls, nothing tells which one lost it.
            self._call_times += [end - start - lost for start, end in pairwise(ends)]
        return timed

    def _with_what_was_lost(self, wall: int, cpu: int, queued: int, has_slept: bool) -> Timed:
        if not self._threads:
            return Timed(wall, 0, 0)
        if not has_slept and self._cores == 1:
            # It never waited of its own accord, so all time off the core was taken from it, by the hypervisor too.
            return Timed(wall, max(0, wall - cpu), 0)
        # Its own threads may have queued behind each other. Only time with none running is surely not its own.
        return Timed(wall, max(0, min(queued, wall - cpu)), max(0, min(queued, self._cores * wall - cpu, wall // 2)))

    def _waits(self) -> list[int]:
        """For each thread, the nanoseconds that it has spent ready to run but without a core."""
        return [_wait(descriptor) for descriptor in self._threads]


def _wait(descriptor: int) -> int:
    try:
        return int(os.pread(descriptor, 128, 0).split()[1])
    except ProcessLookupError:  # The thread has ended.
        return 0


def peak_memory() -> int:
    """This process's largest resident size, in bytes."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return next(int(line.split()[1]) << 10 for line in status.read_text().splitlines() if line.startswith("VmHWM"))
