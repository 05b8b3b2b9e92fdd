"""The machine that a run is on."""

import os
import platform
import sys
from functools import cache
from pathlib import Path

import psutil

from abreast.schema.results import Machine


def cores() -> list[int]:
    """The cores that this process may use."""
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def free_memory(group: Path = Path("/sys/fs/cgroup")) -> int:
    """The bytes that new processes could take. A container sees its host's memory, so its own limit counts too."""
    available: int = psutil.virtual_memory().available
    limit = group / "memory.max"
    if not limit.exists() or (most := limit.read_text().strip()) == "max":
        return available
    used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    return min(available, int(most) - int(used["anon"]) - int(used["shmem"]))  # The kernel takes cached files back.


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
