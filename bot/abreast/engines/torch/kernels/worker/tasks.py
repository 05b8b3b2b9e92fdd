from dataclasses import dataclass, field

from abreast.engines.torch.worker.tasks import Kernel, LoadModel
from abreast.worker import Context, Loader, Session, Task
from abreast.worker.arguments import Template


@dataclass(frozen=True)
class KernelCall:
    """Arguments to test a kernel on: those of a model's call, which lie in a file, or seeded ones."""

    replaces: str
    phase: str  # "forward", "backward", or "" for inputs that no model gave.
    signature: str
    elements: int = 0  # Over all the calls with this signature.
    file: str | None = None
    arguments: Template | None = None


@dataclass(frozen=True)
class KernelLimits:
    atol: float | None = None
    rtol: float | None = None


@dataclass(frozen=True)
class FindOverloads(Task[list[str]]):
    kernels: tuple[Kernel, ...]

    def run(self, context: Context) -> list[str]:
        from abreast.engines.torch.worker.hooks import overload_of

        return [overload_of(kernel) for kernel in self.kernels]


@dataclass(frozen=True)
class LoadKernels(Task[None]):
    """Import them, and put them in their operators' places."""

    kernels: tuple[Kernel, ...]
    device: str

    def run(self, context: Context) -> None:
        from abreast.engines.torch.worker.hooks import Replacements

        for kernel in self.kernels:
            replacement = Replacements([kernel], None, self.device)
            replacement.install()
            replacement.remove()


@dataclass(frozen=True)
class Operators:
    passes: dict[str, list[str]]
    computing: list[str] = field(default_factory=list)  # Less views and allocations.


@dataclass(frozen=True)
class TraceOperators(Task[Operators]):
    model: LoadModel

    def run(self, context: Context) -> Operators:
        from abreast.engines.torch.kernels.worker import watching

        return watching.operators(self.model.load(context))


@dataclass(frozen=True)
class RecordCalls(Task[list[KernelCall]]):
    """Run the model on aten, and keep the heaviest calls that each kernel would get."""

    model: LoadModel
    kernels: tuple[Kernel, ...]
    shapes: int

    def run(self, context: Context) -> list[KernelCall]:
        from abreast.engines.torch.kernels.worker import watching

        return watching.save_calls(watching.record(self.model, self.kernels, self.shapes, context), context.out)


@dataclass(frozen=True)
class Tried:
    calls: int
    speedup: float | None


@dataclass(frozen=True)
class TryKernel(Task[Tried]):
    """Check one kernel against what it replaces, and if asked time both. A wrong one fails the task."""

    kernel: Kernel
    calls: tuple[KernelCall, ...]
    host: LoadModel  # It gives the device, and the calls of a submodule, which exists only inside its model.
    shapes: int
    limits: KernelLimits
    timed: bool

    def run(self, context: Context) -> Tried:
        from abreast.engines.torch.kernels.worker import watching

        return watching.try_kernel(self, context)


@dataclass(frozen=True)
class SpeedAgainstEager(Task[float]):
    """The time of the model on aten ÷ its time with the kernels."""

    model: LoadModel

    def run(self, context: Context) -> float:
        from abreast.engines.torch.kernels.worker import watching

        return watching.against_eager(self.model.load(context))


@dataclass(frozen=True)
class LoadKernel(Loader):
    """A call runs the kernel once on each of the calls that it was tested on."""

    kernel: Kernel
    calls: tuple[KernelCall, ...]
    device: str
    threads: int

    def load(self, context: Context) -> Session:
        from abreast.engines.torch.kernels.worker import watching

        return watching.KernelSession(self)
