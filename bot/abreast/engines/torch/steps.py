"""The steps that load a PyTorch model, as it is to be timed and as its reference."""

from dataclasses import replace

from abreast.api import Artifact, Needs, Step, TorchProgram
from abreast.engines.torch.options import Mode, TorchBenchmark, WithKernels
from abreast.engines.torch.worker.tasks import EAGER, TRACE, LoadModel, SaveOutputs
from abreast.sources.torchbench.worker.tasks import BenchmarkModel
from abreast.worker import Recipe, Task

SESSIONS = "abreast.engines.torch.worker.sessions"


def needs(benchmark: TorchBenchmark) -> Needs:
    settings, preload = benchmark.settings, [SESSIONS]
    if settings.compiler not in (EAGER, TRACE):
        preload.append("torch._inductor.compile_fx")
    elif settings.mode == "training" or settings.kernels:
        preload.append("torch._dynamo")  # An optimiser imports it, and kernels are checked in training too.
    return Needs(preload=tuple(preload))


def loader(benchmark: TorchBenchmark, program: TorchProgram, inputs: Artifact) -> LoadModel:
    settings = benchmark.settings
    return LoadModel(
        recipe=_recipe(benchmark, program, settings.mode),
        inputs=inputs,
        device=benchmark.device,
        threads=benchmark.variant.threads,
        mode=settings.mode,
        precision=settings.precision,
        tf32=settings.tf32,
        channels_last=settings.channels_last,
        compiler=settings.compiler,
        dynamic=settings.dynamic,
        fullgraph=settings.fullgraph,
        kernels=program.kernels if isinstance(program, WithKernels) else (),
        generates=benchmark.options.generates,
        phase=program.phase,
        dropout=program.dropout,
    )


def reference(benchmark: TorchBenchmark, program: TorchProgram, inputs: Artifact, mode: Mode) -> LoadModel:
    """fp32 eager on aten, on one CPU thread. A model that draws its own inputs on the device has to stay there."""
    return LoadModel(
        _recipe(benchmark, program, mode),
        inputs,
        device=benchmark.device if benchmark.source.makes_its_inputs else "cpu",
        mode=mode,
        dropout=program.dropout,
        trained_outputs=program.trained_outputs,
    )


def _recipe(benchmark: TorchBenchmark, program: TorchProgram, mode: Mode) -> Recipe:
    if not isinstance(program.recipe, BenchmarkModel):
        return program.recipe
    test = "train" if mode == "training" else "eval"
    device = "cpu" if benchmark.device == "cpu" else "cuda"
    return replace(program.recipe, test=test, device=device)


def outputs(benchmark: TorchBenchmark, model: LoadModel, calls: int = 1) -> Step[Task[None]]:
    return Step(SaveOutputs(model, calls), needs(benchmark))
