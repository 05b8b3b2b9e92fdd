"""A benchmark's run flags, with abreast's defaults."""

from abreast.api.benchmark import AnyBenchmark


def flags_of(benchmark: AnyBenchmark) -> tuple[str, ...]:
    """On CUDA, ONNX Runtime would compute an fp32 model in TF32."""
    defaults = ["use_tf32=0"] if benchmark.device == "cuda" else []
    return (*defaults, *benchmark.options.run_flags)


def uses_tf32(benchmark: AnyBenchmark) -> bool:
    given = dict(flag.lstrip("-").partition("=")[::2] for flag in flags_of(benchmark))
    return given.get("use_tf32", "0").lower() not in ("0", "false")
