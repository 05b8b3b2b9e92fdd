from typing import TYPE_CHECKING

from abreast.api import Artifact, Builder, Engine, Needs, Program, Requirement, Step, TorchProgram
from abreast.api.programs import OperatorProgram, TorchBenchProgram
from abreast.engines.torch import options, steps
from abreast.engines.torch.options import KernelCalls, TorchBenchmark, TorchOptions
from abreast.engines.torch.worker.tasks import LoadProfiled, Probe
from abreast.worker import Loader, Task

if TYPE_CHECKING:
    from abreast.run.inspector import Inspector


class Torch(Engine[TorchOptions, Program]):
    name = "torch"
    accepts = (TorchProgram, OperatorProgram, TorchBenchProgram)
    Options = TorchOptions
    requires = (Requirement("numpy", "numpy"), Requirement("torch", "torch", "torch"))
    workers = ("abreast.engines.torch.worker", "abreast.engines.torch.kernels.worker")
    extras = ("models",)
    server_megabytes = 150
    generates = True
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

    def profile(
        self, benchmark: TorchBenchmark, program: Program, inputs: Artifact, builder: Builder
    ) -> Step[Loader] | None:
        if not isinstance(program, TorchProgram):
            return None
        return Step(LoadProfiled(steps.loader(benchmark, program, inputs)), steps.needs(benchmark))

    def is_reference(self, benchmark: TorchBenchmark) -> bool:
        variant = benchmark.variant
        is_tuned = (variant.threads, variant.allocator, variant.openmp) != (1, "default", "gnu")
        is_plain = benchmark.settings.is_plain and not benchmark.options.generates
        if benchmark.source.makes_its_inputs:  # Its own `train()` cannot be told to leave dropout out for a check.
            return benchmark.settings.mode == "training" or (is_plain and not is_tuned)
        return benchmark.device == "cpu" and is_plain and not is_tuned

    def reference(self, benchmark: TorchBenchmark, program: Program, inputs: Artifact) -> Step[Loader]:
        assert isinstance(program, TorchProgram)
        return Step(steps.reference(benchmark, program, inputs, benchmark.settings.mode), steps.needs(benchmark))

    def gives_plain_outputs(self, benchmark: TorchBenchmark) -> bool:
        return benchmark.settings.mode == "inference"

    def precision(self, benchmark: TorchBenchmark) -> str:
        is_tf32 = benchmark.settings.tf32 and benchmark.settings.precision == "fp32"
        return "fp16" if is_tf32 else benchmark.settings.precision  # TF32 has as many bits of precision.

    def inspector(self) -> "Inspector":
        from abreast.engines.torch.kernels.inspector import KernelInspector

        return KernelInspector()
