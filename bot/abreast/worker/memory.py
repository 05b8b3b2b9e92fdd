"""The limits that Linux's control groups put on memory. A container or a service sees its host's memory otherwise."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# By the controller's name, which version 2 leaves empty: the limit's file, and what the kernel cannot take back.
_VERSIONS = {"": ("memory.max", ("anon", "shmem")), "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem"))}
_COPIES = 6  # Each of two sides may hold a copy and a repacked one, and the machine needs room besides.


class Limit(NamedTuple):
    most: int
    used: int


def limits(root: Path = Path("/")) -> Iterator[Limit]:
    """Of this process's group and of each above it. A container may see only the top one."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in _VERSIONS:
            continue
        (file, held), own = _VERSIONS[controller], Path(name.lstrip("/"))
        for group in (root / "sys/fs/cgroup" / controller / part for part in (own, *own.parents)):
            if (group / file).exists() and (most := (group / file).read_text().strip()).isdigit():
                stat = group / "memory.stat"  # A sandbox may lack it.
                used = dict(row.split() for row in stat.read_text().splitlines()) if stat.exists() else {}
                yield Limit(int(most), sum(int(used.get(key, 0)) for key in held))


def worth_copying(size: int) -> bool:
    """Whether weights of this many bytes should get pages of their own in each process.

    A mapped file would give all of a side's processes the same luck with the CPU's caches. The answer rests on the
    machine's whole memory, so that it is the same for both sides.
    """
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return size * _COPIES < min([installed, *(limit.most for limit in limits())])
