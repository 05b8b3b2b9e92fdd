"""The flags that IREE's compiler needs for a device."""

import platform

from abreast.engines.iree.options import IreeBenchmark
from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME

_ARCHITECTURES = {
    "aarch64": ("aarch64", "neoverse-", "cortex-", "ampere", "apple-", "a64fx", "grace", "oryon-"),
    "riscv64": ("riscv64", "sifive-", "spacemit-", "xiangshan-"),
}
"""An architecture → how the names of its chips begin."""
_RISCV_FEATURES = "+m,+a,+f,+d,+c,+v"

_DEVICE_FLAGS = ("iree-hal-target-device", "iree-hal-target-backends")
_GIVES_WAY_TO = {
    "iree-hal-target-device": _DEVICE_FLAGS,
    "iree-hal-local-target-device-backends": _DEVICE_FLAGS[1:],
    "iree-rocm-target": ("iree-hip-target", "iree-rocm-target-chip"),  # Its names in other releases.
}
_CHIP_ADVICE = {
    "rocm": 'which IREE needs for ROCm. Add the name that `rocminfo` prints, as in chip = "gfx942".',
    "cuda": 'without which IREE compiles for sm_60 and uses no tensor core. Add it, as in chip = "sm_80".',
}
_OTHER_THAN_THE_HOST = ("iree-llvmcpu-target-triple", "iree-llvmcpu-target-cpu-features")


def compile_flags(benchmark: IreeBenchmark) -> list[str]:
    """The device's defaults, less those that the user's flags set or contradict, and then the user's."""
    given = benchmark.settings.compile_flags
    if not benchmark.settings.default_flags:
        return given
    named = {_name(flag) for flag in given}
    defaults = _for_cpu(benchmark.options.chip, named) if benchmark.device == "cpu" else _for_gpu(benchmark, named)
    kept = {name: value for name, value in defaults.items() if named.isdisjoint({name, *_GIVES_WAY_TO.get(name, ())})}
    return [*(f"--{name}={value}" for name, value in kept.items()), *given]


def foreign_cpu(benchmark: IreeBenchmark) -> str | None:
    """Why this machine cannot run the benchmark's code, if that is for another architecture."""
    triples = [flag for flag in benchmark.settings.compile_flags if _name(flag) == "iree-llvmcpu-target-triple"]
    if benchmark.device != "cpu" or not triples:
        return None
    wanted, host = _canonical(triples[-1].partition("=")[2].partition("-")[0]), _canonical(platform.machine())
    return f"Its code is for {wanted}, and this machine is {host}." if wanted not in ("", host) else None


def _for_cpu(chip: str | None, named: set[str]) -> dict[str, str]:
    flags = {"iree-hal-target-device": "local", "iree-hal-local-target-device-backends": "llvm-cpu"}
    if chip is None:
        if named.isdisjoint(_OTHER_THAN_THE_HOST):
            flags["iree-llvmcpu-target-cpu"] = "host"
        return flags
    architecture = next((name for name, starts in _ARCHITECTURES.items() if chip.startswith(starts)), None)
    if architecture:
        flags["iree-llvmcpu-target-triple"] = f"{architecture}-unknown-linux-gnu"
    if architecture == "riscv64":
        flags["iree-llvmcpu-target-abi"] = "lp64d"
    if chip == "riscv64":
        return flags | {"iree-llvmcpu-target-cpu-features": _RISCV_FEATURES}
    return flags | {"iree-llvmcpu-target-cpu": "generic" if chip == architecture else chip}


def _for_gpu(benchmark: IreeBenchmark, named: set[str]) -> dict[str, str]:
    device, chip = benchmark.device, benchmark.options.chip
    flag = f"iree-{device}-target"
    if device in _CHIP_ADVICE and chip is None and named.isdisjoint({flag, *_GIVES_WAY_TO.get(flag, ())}):
        raise InputError(f'{CONFIG_NAME}: [targets.{benchmark.target}] lacks the key "chip", {_CHIP_ADVICE[device]}')
    flags: dict[str, str] = {"iree-hal-target-device": "hip" if device == "rocm" else device}
    if chip:
        flags[flag] = chip
    return flags


def _name(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


def _canonical(architecture: str) -> str:
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(architecture.lower(), architecture.lower())
