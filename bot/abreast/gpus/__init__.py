"""Which real GPU a benchmark runs on, and how it fares. No code here makes a context on one."""

import os
from collections.abc import Mapping
from functools import cache

from abreast.api.benchmark import AnyBenchmark
from abreast.gpus import amd, choice, nvidia
from abreast.gpus.gpu import Gpu

__all__ = ["Gpu", "in_reach_of", "used_by"]


def used_by(benchmark: AnyBenchmark) -> Gpu | None:
    """None on the CPU, under Vulkan, and where the driver does not tell."""
    if benchmark.device not in ("cuda", "rocm"):
        return None
    return choice.chosen(_visible(benchmark.device, _variables(benchmark)), benchmark.options.run_flags)


def in_reach_of(benchmark: AnyBenchmark) -> list[Gpu]:
    """Those that it may use: all that a variable lists, or else the one. Vulkan has an order of its own."""
    if benchmark.device == "cpu":
        return []
    variables = _variables(benchmark)
    if benchmark.device == "vulkan":
        return [*nvidia.installed(), *amd.installed()]
    used = used_by(benchmark)
    if used and not any(name in choice.VISIBLE_DEVICES for name, _ in variables):
        return [used]
    return list(_visible(benchmark.device, variables))


def _variables(benchmark: AnyBenchmark) -> tuple[tuple[str, str], ...]:
    given: Mapping[str, str] = {**os.environ, **benchmark.options.env}
    names = (*choice.VISIBLE_DEVICES, "CUDA_DEVICE_ORDER", "LD_LIBRARY_PATH")
    return tuple((name, given[name]) for name in names if name in given)


@cache
def _visible(device: str, variables: tuple[tuple[str, str], ...]) -> tuple[Gpu, ...]:
    if device == "cuda":
        return tuple(nvidia.visible(dict(variables)))
    return tuple(choice.visible_to_hip(amd.installed(), dict(variables)))
