"""NVIDIA's GPUs, through NVML."""

import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import pynvml

from abreast import terminal
from abreast.gpus.gpu import POWER_CAP, USUAL_UNDER_LOAD, Gpu, Reading

# Only CUDA knows its own order, which need not be NVML's. A process that has asked it can no longer fork safely.
_LIST_ADDRESSES = """
import ctypes
cuda, count, device, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int(), (ctypes.c_char * 32)()
cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
for ordinal in range(count.value):
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetPCIBusId(address, len(address), device)
    print(address.value.decode())
"""
_SLOWDOWNS = {0x20 | 0x40: "heat", 0x08 | 0x80: "a hardware slowdown"}
_AT_THE_POWER_CAP = 0x04


@cache
def installed() -> list[Gpu]:
    try:
        pynvml.nvmlInit()
        return [_described(pynvml.nvmlDeviceGetHandleByIndex(at)) for at in range(pynvml.nvmlDeviceGetCount())]
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return []
    except pynvml.NVMLError as error:
        terminal.log(f"NVML cannot list the GPUs, so their clocks are not watched: {error}")
        return []


def visible(variables: Mapping[str, str]) -> list[Gpu]:
    """In CUDA's order. With no driver there is none, and the engine's probe says what is missing."""
    command = [sys.executable, "-I", "-c", _LIST_ADDRESSES]
    done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, check=False)
    known = {gpu.address: gpu for gpu in installed()}
    return [known.get(address, Gpu(address)) for address in map(_plain, done.stdout.split())]


def _plain(address: str) -> str:
    """NVML has eight digits for the domain, and Linux four."""
    return address.lower()[-12:]


def _described(handle: Any) -> Gpu:
    return Gpu(
        address=_plain(pynvml.nvmlDeviceGetPciInfo(handle).busId),
        name=pynvml.nvmlDeviceGetName(handle),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        driver=pynvml.nvmlSystemGetDriverVersion(),
        memory=_memory(handle),
        read=partial(_read, handle),
        count_processes=partial(_count_processes, handle),
    )


# An old driver, a virtual GPU, a MIG instance or a GPU with no memory of its own refuses some of these questions.
def _memory(handle: Any) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except pynvml.NVMLError:
        return 0


def _count_processes(handle: Any) -> int:
    try:
        return len(pynvml.nvmlDeviceGetComputeRunningProcesses(handle))
    except pynvml.NVMLError:
        return 0


def _read(handle: Any) -> Reading:
    try:
        clock = pynvml.nvmlDeviceGetClockInfo(handle, pynvml.NVML_CLOCK_SM)
        highest = pynvml.nvmlDeviceGetMaxClockInfo(handle, pynvml.NVML_CLOCK_SM)
        reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle)
    except pynvml.NVMLError:
        return Reading()
    for bits, why in _SLOWDOWNS.items():
        if reasons & bits:
            return Reading(clock, why)
    if reasons & _AT_THE_POWER_CAP and clock < USUAL_UNDER_LOAD * highest:
        return Reading(clock, POWER_CAP)
    return Reading(clock)
