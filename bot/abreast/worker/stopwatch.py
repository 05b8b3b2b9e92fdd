"""Timing calls. docs/verdicts.md gives the reasons for each step."""

import gc
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

_WARM_STEP_NS = 500_000
_WARM_LIMIT_NS = 1_000_000_000
_STEADY = 0.97


class Stopwatch:
    def __init__(self, call: Callable[[], None], restore: Callable[[], None] | None) -> None:
        self._call, self._restore = call, restore
        self._cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._threads: list[int] = []
        gc.freeze()  # Else a collection walks every object that the libraries made.

    def warm_up(self, at_least: int) -> float:
        """Call until two steps in a row were no faster than the best before them. Gives nanoseconds per call."""
        best, steady, calls, made, began = float("inf"), 0, 1, 0, time.perf_counter_ns()
        while steady < 2 or made < at_least:
            each = self.batch(calls)[0] / calls
            made += calls
            steady = steady + 1 if each >= best * _STEADY else 0
            best = min(best, each)
            calls = max(1, round(_WARM_STEP_NS / max(best, 1)))
            if time.perf_counter_ns() - began > _WARM_LIMIT_NS:
                break
        # By now the engine has started its threads.
        self._threads = [os.open(path, os.O_RDONLY) for path in Path("/proc/self/task").glob("*/schedstat")]
        return best

    def batch(self, calls: int) -> tuple[int, int]:
        """The nanoseconds that the calls took, and the part of that for which other programs held the core."""
        if self._restore is None:
            return self._span(calls)
        spans = []
        for _ in range(calls):
            self._restore()
            spans.append(self._span(1))
        return sum(wall for wall, _ in spans), sum(queued for _, queued in spans)

    def _span(self, calls: int) -> tuple[int, int]:
        call, repeat = self._call, range(calls)
        sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        cpu = time.process_time_ns()
        # Reading a CPU clock often ends a time slice, so that must happen outside both of these.
        waits = self._waits()
        start = time.perf_counter_ns()
        for _ in repeat:
            call()
        wall = time.perf_counter_ns() - start
        waited = self._waits()
        cpu = time.process_time_ns() - cpu
        if not self._threads:
            return wall, 0
        if resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw == sleeps and self._cores == 1:
            # It never waited of its own accord, so all time off the core was taken from it, by the hypervisor too.
            return wall, max(0, wall - cpu)
        queued = max(after - before for before, after in zip(waits, waited, strict=True))
        # Its own threads may have queued behind each other. That is its own cost, so only time with none running goes.
        return wall, max(0, min(queued, wall - cpu))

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
