"""What the flags of IREE's tools mean, as abreast's options."""

import re
from collections.abc import Sequence

from abreast.schema.errors import InputError
from abreast.schema.records import Device
from abreast.suite import layers
from abreast.suite.layers import Table

_ATOL = {"f16": 1e-3, "bf16": 1e-2, "f32": 1e-4, "f64": 1e-4}
_THRESHOLDS = {f"expected_{dtype}_threshold": dtype for dtype in _ATOL}
TOLERANCE = {"atol": 0, "rtol": 0, "dtypes": {dtype: {"atol": atol, "rtol": 1e-5} for dtype, atol in _ATOL.items()}}
"""That of iree-run-module, which compares all other types exactly."""

_DEVICES: dict[str, Device] = {"hip": "rocm", "rocm": "rocm", "amdgpu": "rocm", "cuda": "cuda", "vulkan": "vulkan"}
_DEVICES |= {"local": "cpu", "llvm": "cpu", "vmvx": "cpu"}
_NUMBER = re.compile(r"-?\d+|(-?[\d.]+(?:e-?\d+)?)f?")


def options_of(run_flags: Sequence[str], origin: object) -> Table:
    """The flags that only the tools know become options, and the rest stay `run-flags`."""
    inputs, expected, tables = [], [], []
    for flag in run_flags:
        name, _, value = flag.removeprefix("--").partition("=")
        if name == "input":
            inputs.append(entry(value))
        elif name == "expected_output":
            expected.append(entry(value))
        else:
            tables.append(_option(flag, name, value, origin))
    values = {key: entries for key, entries in (("inputs", inputs), ("expected", expected)) if entries}
    return layers.merge([*tables, values])


def _option(flag: str, name: str, value: str, origin: object) -> Table:
    if name == "function":
        return {"function": value}
    if name in _THRESHOLDS:
        return {"tolerance": {"dtypes": {_THRESHOLDS[name]: {"atol": _number(flag, value, origin)}}}}
    if name == "expected_rtol":
        return {"tolerance": {"dtypes": {dtype: {"rtol": _number(flag, value, origin)} for dtype in _ATOL}}}
    if name == "equality_mode" and value == "exact":
        return {"tolerance": {"dtypes": {dtype: {"atol": 0, "rtol": 0} for dtype in _ATOL}}}
    if name.startswith("benchmark_") or flag == "--equality_mode=approximate":  # abreast decides how long to time.
        return {}
    return {"run-flags": [flag]}


def _number(flag: str, value: str, origin: object) -> float:
    try:
        return float(value.removesuffix("f"))
    except ValueError:
        raise InputError(f'{origin}: "{flag}" has no number. Write one, as in 0.01f.') from None


def entry(value: str) -> str:
    """A value of `--input` or `--expected_output`, as an entry of `inputs` or `expected`."""
    if value.startswith("@"):
        return value[1:]
    if number := _NUMBER.fullmatch(value):
        return f"f32={number[1]}" if number[1] else f"i32={value}"
    shape, _, content = value.partition("=")
    if not content.startswith("@"):
        content = " ".join(re.split(r"[\s,\[\]]+", content)).strip() or "0"
    return f"{shape}={content}"


def value_of(flags: Sequence[str], *names: str) -> str | None:
    """That of the last flag with one of these names."""
    given = [flag.lstrip("-").partition("=") for flag in flags]
    return next((value for name, _, value in reversed(given) if name in names), None)


def device_of(compile_flags: Sequence[str]) -> Device | None:
    """None if they name none that abreast knows."""
    named = value_of(compile_flags, "iree-hal-target-device", "iree-hal-target-backends") or ""
    return _DEVICES.get(re.split(r"\W", named)[0])


def uses_all_cores(run_flags: Sequence[str]) -> bool:
    """For the CPU, on which `local-task` is the tools' default."""
    sets_the_threads = any(flag.startswith("--task_topology_") for flag in run_flags)
    return (value_of(run_flags, "device") or "local-task").startswith("local-task") and not sets_the_threads
