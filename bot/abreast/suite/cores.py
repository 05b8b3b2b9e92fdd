"""What `threads = "all"` stands for on this machine."""

import os
import sys

import psutil


def threads_for_all(instances: int) -> int:
    """An instance's share of the physical cores, or of the CPUs that this process may use if those are fewer."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(usable, psutil.cpu_count(logical=False) or usable) // instances)
