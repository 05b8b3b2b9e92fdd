"""Cores and devices that this job holds alone, among all the jobs on a host."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from abreast import gpus, terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.sides import machine
from abreast.timing import placement

FOLDER = "/tmp/abreast-locks"

_POLL_SECONDS = 0.2


def devices_of(*benchmarks: AnyBenchmark) -> list[str]:
    """A lock for each GPU that these may use, by its address. Those that no driver names share one."""
    names = set()
    for benchmark in benchmarks:
        if benchmark.device != "cpu":
            names.update([f"gpu-{gpu.address}" for gpu in gpus.in_reach_of(benchmark)] or ["gpu"])
    return sorted(names)


def reserve_for(benchmarks: Sequence[AnyBenchmark], device: bool = True) -> AbstractContextManager[list[int]]:
    """The cores for sides that take turns on them, and their devices unless the caller holds those."""
    gpu, demands = gpus.used_by(benchmarks[-1]), list(map(placement.demand_of, benchmarks))
    count, best_first = placement.claim(demands, placement.topology(), gpu.node if gpu else None)
    return reserve(count, devices_of(*benchmarks) if device else (), best_first)


@contextmanager
def reserve(count: int, devices: Sequence[str] = (), among: Sequence[int] = ()) -> Iterator[list[int]]:
    """Wait for these devices and for `count` free cores, or for all the cores if there are fewer."""
    # The first core takes most interrupts, so it comes last.
    candidates = list(among) or machine.cores()[::-1]
    count, told = min(count, len(candidates)), False
    while True:
        with ExitStack() as held:
            cores: list[int] = []
            if all(_take(name, held) for name in devices):
                for core in candidates:
                    if len(cores) < count and _take(f"core-{core}", held):
                        cores.append(core)
                if len(cores) == count:
                    yield sorted(cores)
                    return
        if not told:
            terminal.log("Waiting for another job on this host to finish with its cores or its device.")
            told = True
        time.sleep(_POLL_SECONDS)


@contextmanager
def borrow(among: Sequence[int]) -> Iterator[int | None]:
    """The first of these cores that is free now, if any is."""
    with ExitStack() as held:
        yield next((core for core in among if _take(f"core-{core}", held)), None)


def _take(name: str, held: ExitStack) -> bool:
    # Runners on one host may have different users and different TMPDIRs.
    folder = Path(os.environ.get("ABREAST_LOCKS") or FOLDER)
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    try:
        held.enter_context(FileLock(folder / name, blocking=False, mode=0o666))
    except Timeout:
        return False
    return True
