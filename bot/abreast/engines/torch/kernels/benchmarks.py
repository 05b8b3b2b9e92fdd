"""A replacement kernel as a benchmark of its own."""

from collections.abc import Sequence
from dataclasses import replace

from abreast import shipped
from abreast.api import Builder, Program, Source, TorchProgram
from abreast.api.benchmark import AnyBenchmark
from abreast.engines.torch.kernels.worker.tasks import KernelCall, LoadKernel
from abreast.engines.torch.options import KernelCalls, TorchBenchmark, TorchOptions
from abreast.engines.torch.worker.tasks import Kernel
from abreast.schema.settings.expectations import Tolerance
from abreast.schema.settings.model import Options
from abreast.sources.torch.argument_strings import parse_arguments
from abreast.suite.layouts import operators

_OF_THE_TARGET = {"env", "timeout", "budget", "min_effect"}


class _KernelSource(Source):
    key = "operator"
    formats = (TorchProgram,)

    def __init__(self, program: Program) -> None:
        self._program = program

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        return self._program


def benchmark_for(
    name: str, case: str, kernel: Kernel, calls: Sequence[KernelCall], like: TorchBenchmark, tolerance: Tolerance
) -> TorchBenchmark:
    """It runs in the same kind of process as the model that it is `like`."""
    options = {key: getattr(like.options, key) for key in _OF_THE_TARGET & like.options.model_fields_set}
    loader = LoadKernel(kernel, tuple(calls), like.device, like.variant.threads)
    return replace(
        like,
        model=f"kernel:{name}",
        case=case,
        labels={},
        source=_KernelSource(KernelCalls(loader)),
        folder=kernel.file.parent,
        variant=like.variant.model_copy(update={"batch_size": None}),
        options=Options(**options, inputs=[], tolerance=tolerance),
        settings=TorchOptions(kernels=like.settings.kernels, kernel_shapes=like.settings.kernel_shapes),
    )


def shipped_calls(kernel: Kernel) -> list[KernelCall]:
    """Those of the suite abreast:ops, for a kernel that no model calls."""
    calls = []
    for _, _, model in operators.models_in(shipped.folder("suites") / "ops"):
        if model.operator == kernel.replaces:
            texts = filter(None, (case.arguments for case in model.cases.values()))
            calls += [
                KernelCall(kernel.replaces, "", text, arguments=parse_arguments(text, "abreast:ops")) for text in texts
            ]
    return calls
