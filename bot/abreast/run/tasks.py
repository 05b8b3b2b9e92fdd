"""What each of a worker's tasks needs: its packages, and the options that bear on it.

A task is given no other option, so its cache key cannot miss one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.schema.torch_options import ENGINE_KEYS
from abreast.suite.benchmark import Benchmark
from abreast.worker.torch_names import EAGER, TRACE

_MODEL_KEYS = ("torch", "huggingface", "onnx", "operator", "args", "arguments", "weights", "seed")
_MLIR_KEYS = ("mlir", "modules")
_SOURCE_MODULES = {"torch": ["torch"], "huggingface": ["torch", "transformers"], "onnx": ["onnx"]}
_ENGINE_MODULES = {"iree": ["iree.runtime"], "onnxruntime": ["onnxruntime"], "torch": ["torch"]}
_IMPORTERS = {"mlir": ["iree.compiler", "iree.runtime"], "onnx": ["onnx", "onnxscript"]}
# Importing these takes seconds, so the server does it once if a model's code mentions them.
_LIBRARIES = {"transformers": "transformers.modeling_utils", "diffusers": "diffusers.models.modeling_utils"}


@dataclass(frozen=True)
class Task:
    name: str
    keys: tuple[str, ...]
    modules: tuple[str, ...]
    preload: tuple[str, ...]
    under_test: bool = False  # Then only the side's own packages will do, with the options that act on a process.
    reads_model: bool = True


def making(product: str, benchmark: Benchmark, options: dict[str, Any]) -> Task:
    """The task that makes `inputs`, `reference`, `mlir`, `onnx`, `weights` or `module`."""
    if product == "module":
        return Task(product, ("compile-flags", "tuning-spec", *_MLIR_KEYS), (), (), under_test=True, reads_model=False)
    if benchmark.source in _MLIR_KEYS:
        key, module = ("weights", "iree.runtime") if product == "weights" else ("function", "iree.compiler")
        return Task(product, (*_MLIR_KEYS, key, "seed"), ("numpy", module), (), reads_model=False)
    libraries = _libraries(benchmark, options)
    modules = ["numpy", *_SOURCE_MODULES.get(benchmark.source, []), *libraries]
    preload = [".products", f".sources.{benchmark.source}", *(_LIBRARIES[name] for name in libraries)]
    preload += ["torch._dynamo"] if "torch" in modules else []
    from_onnx = ["onnxruntime"] if benchmark.source == "onnx" else []
    modules += {**_IMPORTERS, "reference": from_onnx}.get(product, [])
    return Task(product, _MODEL_KEYS, tuple(modules), tuple(preload))


def probing(benchmark: Benchmark) -> Task:
    """The task that asks the engine for its device."""
    modules = ("numpy", *_ENGINE_MODULES[benchmark.engine])
    return Task("probe", (), modules, (f".engines.{benchmark.engine}",), under_test=True, reads_model=False)


def running(benchmark: Benchmark, options: dict[str, Any]) -> Task:
    """The task that loads the model into its engine."""
    keys: tuple[str, ...] = ("threads", "run-flags", "allocator", "openmp")
    modules, preload = list(probing(benchmark).modules), list(probing(benchmark).preload)
    if benchmark.engine == "torch":
        libraries = _libraries(benchmark, options)
        keys += _MODEL_KEYS + ENGINE_KEYS
        modules += libraries
        preload += [_LIBRARIES[name] for name in libraries] + _slow_parts_of_torch(benchmark)
    elif benchmark.engine == "iree":
        keys += ("function", "weights") if benchmark.source in _MLIR_KEYS else ("function",)
    else:
        keys += ("onnx",)
    reads_model = benchmark.engine == "torch" or (benchmark.engine, benchmark.source) == ("onnxruntime", "onnx")
    return Task("load", keys, tuple(modules), tuple(preload), under_test=True, reads_model=reads_model)


def _slow_parts_of_torch(benchmark: Benchmark) -> list[str]:
    if benchmark.variant.compiler not in (EAGER, TRACE):
        return ["torch._inductor.compile_fx"]
    # An optimiser imports it, and kernels are checked in training too.
    return ["torch._dynamo"] if benchmark.variant.mode == "training" or benchmark.options.kernels else []


def _libraries(benchmark: Benchmark, options: dict[str, Any]) -> list[str]:
    if benchmark.source != "torch":
        return ["transformers"] if benchmark.source == "huggingface" else []
    code = Path(options["torch"][0].path).read_bytes()
    return [name for name in _LIBRARIES if any(f"{verb} {name}".encode() in code for verb in ("import", "from"))]
