"""Sharing a core with the other side, in the scheduler's time slices. docs/verdicts.md gives the reasons."""

import cProfile
import ctypes
import os
import platform
import resource
import struct
from collections.abc import Callable

_SLICE_NS = 12_000_000  # Each slice begins by refilling the caches. That is 4% of one of 3 ms.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # Only the newest glibc has a function for it.
_CLOCKS = ("method time.", "method now")
_READINGS_OF_A_BUSY_WAIT = 100


def only_computes(call: Callable[[], object]) -> bool:
    """Whether a call neither sleeps nor spins on a clock. The other side's slices would count towards such a wait."""
    profile = cProfile.Profile()
    sleeps = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    profile.runcall(call)
    if resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw > sleeps:
        return False
    built_in = [entry for entry in profile.getstats() if isinstance(entry.code, str)]
    readings = sum(entry.callcount for entry in built_in if any(clock in str(entry.code) for clock in _CLOCKS))
    return readings < _READINGS_OF_A_BUSY_WAIT


def lengthen() -> None:
    """It is a hint, which Linux takes from 6.12 on. Sharing works without it."""
    if number := _SCHED_SETATTR.get(platform.machine()):
        policy, nice = os.sched_getscheduler(0), os.getpriority(os.PRIO_PROCESS, 0)
        layout = struct.Struct("IIQiIQQQ")
        ctypes.CDLL(None).syscall(number, 0, layout.pack(layout.size, policy, 0, nice, 0, _SLICE_NS, 0, 0), 0)
