from collections.abc import Sequence
from typing import TYPE_CHECKING

from abreast.api import Agreement, Artifact, Engine, Needs, Program, Requirement, Step, TorchProgram
from abreast.api.programs import OperatorProgram
from abreast.engines.torch import options, steps
from abreast.engines.torch.options import KernelCalls, TorchBenchmark, TorchOptions
from abreast.engines.torch.worker.tasks import Probe
from abreast.worker import Loader, Task, Tensor

if TYPE_CHECKING:
    from abreast.run.inspector import Inspector


class Torch(Engine[TorchOptions, Program]):
    name = "torch"
    accepts = (TorchProgram, OperatorProgram)
    Options = TorchOptions
    requires = (Requirement("numpy", "numpy"), Requirement("torch", "torch", "torch"))
    workers = ("abreast.engines.torch.worker", "abreast.engines.torch.kernels.worker")
    extras = ("models",)
    server_megabytes = 150
    runs_torchbench = True

    def unsupported(self, benchmark: TorchBenchmark) -> str | None:
        return options.unsupported(benchmark, benchmark.settings.mode)

    def probe(self, benchmark: TorchBenchmark) -> Step[Task[str]] | None:
        if benchmark.device == "cpu":
            return None
        return Step(Probe(benchmark.device), Needs(preload=(steps.SESSIONS,)))

    def load(self, benchmark: TorchBenchmark, program: Program, inputs: Artifact) -> Step[Loader]:
        """It is never cacheable: eager code can depend on anything, so both sides are always timed."""
        if isinstance(program, KernelCalls):
            return Step(program.loader, steps.needs(benchmark))
        assert isinstance(program, TorchProgram)
        return Step(steps.loader(benchmark, program, inputs), steps.needs(benchmark))

    def is_reference(self, benchmark: TorchBenchmark) -> bool:
        return benchmark.device == "cpu" and benchmark.settings.is_plain

    def is_tuned_reference(self, benchmark: TorchBenchmark) -> bool:
        variant = benchmark.variant
        return (variant.threads, variant.allocator, variant.openmp) != (1, "default", "gnu")

    def reference(self, benchmark: TorchBenchmark, program: Program, inputs: Artifact) -> Step[Task[None]]:
        assert isinstance(program, TorchProgram)
        return steps.reference(benchmark, program, inputs, benchmark.settings.mode)

    def gives_plain_outputs(self, benchmark: TorchBenchmark) -> bool:
        return benchmark.settings.mode == "inference"

    def compare(self, benchmark: TorchBenchmark, outputs: Sequence[Tensor], right: Sequence[Tensor]) -> Agreement:
        from abreast.engines.torch import tolerances

        return tolerances.compare(outputs, right, benchmark.settings.precision, benchmark.options.tolerance)

    def inspector(self) -> "Inspector":
        from abreast.engines.torch.kernels.inspector import KernelInspector

        return KernelInspector()
