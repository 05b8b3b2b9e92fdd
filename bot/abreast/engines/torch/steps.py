"""The steps that load a PyTorch model, as it is to be timed and as its reference."""

from abreast.api import Artifact, Needs, Step, TorchProgram
from abreast.engines.torch.options import Mode, TorchBenchmark, WithKernels
from abreast.engines.torch.worker.tasks import EAGER, TRACE, LoadModel, SaveOutputs
from abreast.worker import Task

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
        recipe=program.recipe,
        inputs=inputs,
        device=benchmark.device,
        threads=benchmark.variant.threads,
        mode=settings.mode,
        precision=settings.precision,
        channels_last=settings.channels_last,
        compiler=settings.compiler,
        dynamic=settings.dynamic,
        fullgraph=settings.fullgraph,
        kernels=program.kernels if isinstance(program, WithKernels) else (),
        generates=benchmark.options.generates,
        phase=program.phase,
        dropout=program.dropout,
    )


def reference(program: TorchProgram, inputs: Artifact, mode: Mode) -> LoadModel:
    """fp32 eager on aten, on one CPU thread."""
    return LoadModel(
        program.recipe, inputs, mode=mode, dropout=program.dropout, trained_outputs=program.trained_outputs
    )


def outputs(benchmark: TorchBenchmark, model: LoadModel, calls: int = 1) -> Step[Task[None]]:
    return Step(SaveOutputs(model, calls), needs(benchmark))
