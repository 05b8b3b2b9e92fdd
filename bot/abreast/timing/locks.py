"""Cores and devices that this job holds alone, among all the jobs on a host."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from abreast import terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.sides import machine
from abreast.timing import placement

FOLDER = "/tmp/abreast-locks"

_POLL_SECONDS = 0.2
_CHOOSES_A_GPU = re.compile(r"(?:--device=\w+://|-*device_id=)(.+)")  # IREE's flag, and ONNX Runtime's.
_VISIBLE = {
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "rocm": ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
    "vulkan": (),
}


def devices_of(benchmark: AnyBenchmark) -> list[str]:
    return device_names(benchmark.device, {**os.environ, **benchmark.options.env}, benchmark.options.run_flags)


def device_names(device: str, variables: Mapping[str, str], run_flags: Sequence[str] = ()) -> list[str]:
    """A lock for each GPU that a worker can see. With no list, it uses the one that a flag names, or the first."""
    if device == "cpu":
        return []
    named = ["0", *(found[1] for found in map(_CHOOSES_A_GPU.fullmatch, run_flags) if found)][-1]
    listed = next((variables[name] for name in _VISIBLE[device] if variables.get(name)), named)
    # One name whatever the driver: Vulkan and ROCm reach the same GPU.
    return sorted({"gpu-" + re.sub(r"\W", "", name) for name in listed.split(",")})


def reserve_for(benchmarks: Sequence[AnyBenchmark], device: bool = True) -> AbstractContextManager[list[int]]:
    """The cores for sides that take turns on them, and their device unless the caller holds it."""
    count, best_first = placement.claim([benchmark.variant for benchmark in benchmarks], placement.topology())
    return reserve(count, devices_of(benchmarks[-1]) if device else (), best_first)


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
