"""TorchScript and torch.compile."""

import os
import resource
import shutil
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from abreast.engines.torch.worker.tasks import LoadModel
from abreast.sources.torch.worker.flat import Flat
from abreast.worker import TaskError

_CALLS_UNTIL_OPTIMISED = 3


def traced(module: Any, inputs: Sequence[Any], names: list[str]) -> Any:
    """It puts the names of the outputs into `names`."""
    torch._C._jit_set_autocast_mode(False)  # The trace holds the casts already.
    with warnings.catch_warnings(action="ignore"):
        script = torch.jit.freeze(torch.jit.trace(Flat(module, names), _copies(inputs), check_trace=False))
    # The executor rewrites the graph after watching it, and the rewritten one is what must be checked.
    for _ in range(_CALLS_UNTIL_OPTIMISED):
        script(*_copies(inputs))
    return script


def compiled(module: Any, model: LoadModel, cache: Path, device: str) -> Any:
    """`cache` is this benchmark's alone. Its first process finds it empty, and so compiles cold."""
    import torch._inductor.config as inductor

    backend = model.compiler
    known = torch.compiler.list_backends(exclude_tags=())
    if backend not in known:
        usual = ", ".join(["eager", "trace", "aot_eager", *torch.compiler.list_backends()])
        raise TaskError(f'compiler: torch.compile has no backend "{backend}". Choose from {usual}.')
    is_cold = not any(cache.iterdir())
    os.environ |= {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TRITON_CACHE_DIR": str(cache / "triton")}
    inductor.compile_threads = 1  # A pool would still be starting while the model is timed.
    inductor.fallback_random = True
    if is_cold:
        _start_up(backend, cache, device)
    return torch.compile(module, backend=backend, dynamic=model.dynamic, fullgraph=model.fullgraph)


def _start_up(backend: str, cache: Path, device: str) -> None:
    """Probing the C++ compiler and precompiling headers is no model's cost. A side's benchmarks share that work."""
    shared = cache.with_name(f"started-{backend}")
    if shared.exists():
        shutil.copytree(shared, cache, dirs_exist_ok=True)
    torch.compile(lambda value: value + 1, backend=backend)(torch.ones(64, device=device))
    torch._dynamo.utils.counters.clear()
    (cache / "started").touch()
    if not shared.exists():
        shutil.copytree(cache, shared)


def graph_count(backend: str) -> int:
    graphs = int(torch._dynamo.utils.counters["stats"]["unique_graphs"])
    if not graphs:
        raise TaskError(f"torch.compile made no graph, so {backend} did not run. Look for TORCHDYNAMO_DISABLE.")
    return graphs


def proof(backend: str, breaks: int) -> str:
    hits = torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"]
    return f"{backend}: graphs {graph_count(backend)}, graph breaks {breaks}, cache hits {hits}"


def cpu_seconds() -> float:
    """Of this process and the programs that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _copies(inputs: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(value.clone() for value in inputs)
