"""The machine that a run is on."""

import os
import platform
import sys
from functools import cache
from pathlib import Path

import psutil

from abreast.schema.results import Machine
from abreast.worker import memory


def cores() -> list[int]:
    """The cores that this process may use."""
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def free_memory() -> int:
    """The bytes that new processes could take."""
    return min([int(psutil.virtual_memory().available), *(limit.most - limit.used for limit in memory.limits())])


def describe(device: str = "") -> Machine:
    facts = cpu_facts()
    # Virtual machines give several generations one name.
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    name = ", ".join([facts.get("model name") or platform.processor() or platform.machine(), *numbers])
    system = f"{platform.system()} {platform.release()}"
    return Machine(cpu=name, cores=len(cores()), memory=psutil.virtual_memory().total, system=system, device=device)


@cache
def cpu_facts() -> dict[str, str]:
    """What code compiled for this host depends on."""
    info = Path("/proc/cpuinfo")
    rows = [line.partition(":") for line in info.read_text().split("\n\n")[0].splitlines()] if info.exists() else []
    wanted = ("model name", "cpu family", "model", "flags", "Features", "CPU part", "isa")
    return {"machine": platform.machine()} | {
        key.strip(): value.strip() for key, _, value in rows if key.strip() in wanted
    }
