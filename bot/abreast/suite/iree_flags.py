"""The flags that IREE's compiler needs for a device."""

from abreast.suite.benchmark import Benchmark


def compile_flags(benchmark: Benchmark) -> list[str]:
    """The device's defaults, less those that the user's flags set, and then the user's."""
    defaults = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={benchmark.options.chip or 'host'}",
    ]
    given = benchmark.options.compile_flags
    named = {flag.partition("=")[0] for flag in given}
    return [*(flag for flag in defaults if flag.partition("=")[0] not in named), *given]
