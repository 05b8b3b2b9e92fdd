"""Whether this machine can run the targets, and how quiet it is."""

import os
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path

from abreast.api import registry
from abreast.doctor.finding import Finding
from abreast.gpus import amd, nvidia
from abreast.run.preparation import lone_side, probe
from abreast.schema.errors import AbreastError
from abreast.schema.records import Device
from abreast.schema.settings.config import Config, Target
from abreast.sides import machine
from abreast.suite import listing

_BUSY_LOAD_PER_CORE = 0.25


class _AbsentError(Exception):
    """A device or its driver is not here."""


def check_machine(config: Config, insisted: Sequence[str], root: Path = Path("/")) -> Iterator[Finding]:
    """A laptop need not run every target, so a lack is an error only for those that are insisted on."""
    yield Finding("ok", machine.describe().hardware)
    yield from _check_clock(root / "sys/devices/system/cpu")
    load, cores = os.getloadavg()[0], os.cpu_count() or 1
    if load > cores * _BUSY_LOAD_PER_CORE:
        yield Finding("warning", f"The load is {load:.1f} on {cores} cores. Verdicts take longer on a busy machine.")
    else:
        yield Finding("ok", f"The load is {load:.1f} on {cores} cores.")
    for name in insisted or config.targets:
        try:
            yield Finding("ok", f"{name} can run here{_equipment(config, name, root)}.")
        except _AbsentError as error:
            yield Finding("error" if insisted else "warning", f"{name} cannot run here: {error}")


def check_devices(config: Config, insisted: Sequence[str], checkout: Path) -> Iterator[Finding]:
    """A driver that is there may still not be one that the engine can open. A side's own engine needs --self-test."""
    for name in insisted:
        target = config.target(name)
        if target.device == "cpu" or has_own_environment(config, target):
            continue
        try:
            for benchmark in listing.benchmarks(checkout, [name], [], [])[:1]:
                with lone_side(checkout, config, benchmark.engine) as side:
                    yield Finding("ok", f"{target.engine} opens {probe(benchmark, side) or 'the device'}.")
        except AbreastError as error:
            yield Finding("error", f"{name} cannot run here: {error}")


def has_own_environment(config: Config, target: Target) -> bool:
    return bool(target.setup or target.wheels or config.setup or config.wheels)


def _check_clock(cpus: Path) -> Iterator[Finding]:
    governors = {_read(file) for file in cpus.glob("cpu[0-9]*/cpufreq/scaling_governor")}
    if others := sorted(governors - {"performance"}):
        fix = "Run `cpupower frequency-set -g performance` as root."
        yield Finding("warning", f"The CPU governor is {', '.join(others)}, so the clock varies. {fix}")
    else:
        yield Finding("ok", "The CPU governor is performance." if governors else "There is no CPU governor to set.")
    if _read(cpus / "intel_pstate/no_turbo") == "0" or _read(cpus / "cpufreq/boost") == "1":
        yield Finding("warning", "Turbo is on, so the clock follows the temperature. Turn it off on a runner.")


def _equipment(config: Config, name: str, root: Path) -> str:
    target = config.target(name)
    parts: list[str] = []
    if not has_own_environment(config, target):
        parts += _engine_packages(target)
    asked = target.threads if isinstance(target.threads, list) else [target.threads]
    threads = max((count for count in asked if isinstance(count, int)), default=1)
    if threads > len(machine.cores()):
        raise _AbsentError(f"it has threads = {threads}, and this process may use {len(machine.cores())} cores.")
    if target.device in _DEVICES:
        chips = _DEVICES[target.device](root)
        if target.chip and target.chip.startswith("gfx") and target.device == "rocm" and target.chip not in chips:
            raise _AbsentError(f"it has chip = {target.chip}, and the GPU is {', '.join(chips)}.")
        parts += chips
    if not parts:
        return ""
    return f", with {', '.join(parts)}"


def _engine_packages(target: Target) -> Iterator[str]:
    engine = registry.engine(target.engine)
    extra = next((needed.extra for needed in engine.requires if needed.extra), None)
    for package in engine.shown_packages:
        try:
            yield f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            fix = f"abreast[{extra}]" if extra else "it"
            raise _AbsentError(f"{package} is not installed. Install {fix}.") from None


def _cuda(_root: Path) -> list[str]:
    if not nvidia.installed():
        raise _AbsentError("NVML finds no GPU. Install NVIDIA's driver, or pass the GPU to the container.")
    return sorted({f"{gpu.name} on driver {gpu.driver}" for gpu in nvidia.installed()})


def _rocm(root: Path) -> list[str]:
    _insist_on_access(root / "dev/kfd", "amdgpu")
    if not (chips := {gpu.chip for gpu in amd.installed(root)}):
        raise _AbsentError("the amdgpu driver lists no GPU whose node in /dev/dri this user may open.")
    return sorted(chips)


def _vulkan(root: Path) -> list[str]:
    drivers = []
    for folder in ("usr/share", "etc"):
        drivers += [file.stem for file in (root / folder / "vulkan/icd.d").glob("*.json")]
    if not drivers:
        raise _AbsentError("no Vulkan driver is registered in vulkan/icd.d. Install one.")
    return sorted(drivers)


_DEVICES: dict[Device, Callable[[Path], list[str]]] = {"cuda": _cuda, "rocm": _rocm, "vulkan": _vulkan}


def _insist_on_access(node: Path, driver: str) -> None:
    if not node.exists():
        raise _AbsentError(f"there is no /dev/{node.name}. Install the {driver} driver, or pass it to the container.")
    if not os.access(node, os.R_OK | os.W_OK):
        raise _AbsentError(f"this user may not open /dev/{node.name}. Add it to the groups render and video.")


def _read(file: Path) -> str:
    """A kernel's file can exist and still refuse to be read."""
    try:
        return file.read_text().strip()
    except OSError:
        return ""
