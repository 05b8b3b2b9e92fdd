"""PyTorch's keys, which of them go together, and the programs that only this engine takes."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field

from abreast.api import Benchmark, EngineOptions, Program, TorchProgram
from abreast.api.programs import OperatorProgram
from abreast.engines.torch.worker.tasks import EAGER, TRACE, Kernel
from abreast.worker import Loader

Mode = Literal["inference", "training"]
Precision = Literal["fp32", "bf16", "fp16", "int8"]


class TorchOptions(EngineOptions):
    axes = ("mode", "precision", "tf32", "channels-last", "compiler")
    paths = ("kernels",)
    shared = ("kernel-shapes", "drift-steps")

    mode: Mode = "inference"
    precision: Precision = "fp32"
    tf32: bool = False  # On a GPU, whether fp32 products and convolutions may round their operands.
    channels_last: bool = False
    compiler: Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")] = EAGER  # Or "trace", or a backend of torch.compile.
    dynamic: bool = False  # This and the next are for torch.compile, and mean nothing to eager and "trace".
    fullgraph: bool = False
    kernels: Annotated[str, Field(min_length=1)] | None = None
    kernel_shapes: Annotated[int, Field(ge=1, le=100)] = 5  # How many traced calls test a kernel, in each pass.
    drift_steps: Annotated[int, Field(ge=0, le=100_000)] = 0

    def loosened(self, base: Self) -> list[str]:
        found = []
        if base.kernels and not self.kernels:
            found.append("it no longer runs with the kernels")
        if base.fullgraph and not self.fullgraph:
            found.append("it no longer has to compile as one graph")
        return found

    @property
    def is_plain(self) -> bool:
        """Whether it is fp32 eager on aten."""
        is_tuned = self.tf32 or self.channels_last or self.kernels is not None
        return (self.precision, self.compiler) == ("fp32", EAGER) and not is_tuned


TorchBenchmark = Benchmark[TorchOptions]


@dataclass(frozen=True)
class WithKernels(TorchProgram):
    """A model, and the replacement kernels that it runs with."""

    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class KernelCalls(Program):
    """A replacement kernel as a benchmark of its own."""

    loader: Loader


def unsupported(benchmark: TorchBenchmark, mode: Mode) -> str | None:
    settings = benchmark.settings
    trains = mode == "training"
    is_operator = benchmark.source.formats[0] is OperatorProgram
    has_own_test = benchmark.source.makes_its_inputs
    reshaped = settings.precision != "fp32" or settings.channels_last or benchmark.variant.batch_size is not None
    rules = [
        (trains and settings.precision in ("int8", "fp16"), f"{settings.precision} is for inference only"),
        (trains and settings.compiler == TRACE, "a TorchScript trace is for inference only"),
        (settings.precision == "int8" and benchmark.device != "cpu", "int8 runs on the CPU only"),
        (settings.tf32 and benchmark.device == "cpu", "TF32 is for GPUs only"),
        (bool(settings.kernels) and settings.compiler != EAGER, "compiled code would go round the kernels"),
        (benchmark.options.generates and trains, "generating is for inference only"),
        (benchmark.options.generates and settings.compiler == TRACE, "a TorchScript trace cannot grow a cache"),
        (has_own_test and settings.compiler == TRACE, "TorchBench's own eval() cannot be traced"),
        (has_own_test and settings.precision == "int8", "TorchBench's models cannot be quantized from outside"),
        (has_own_test and bool(settings.kernels), "kernels are not tested in TorchBench's models"),
        (is_operator and trains, "an operator has no training step"),
        (is_operator and reshaped, "an operator's cases set its shapes, dtypes and strides"),
    ]
    return next((reason for applies, reason in rules if applies), None)
