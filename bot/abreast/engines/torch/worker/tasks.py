from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from abreast.sources.torchbench.worker.tasks import BenchmarkModel
from abreast.worker import Artifact, Context, Loader, Session, Task, tensors
from abreast.worker.generation import Phase
from abreast.worker.recipe import Recipe

if TYPE_CHECKING:
    from abreast.engines.torch.worker.sessions import Inference

EAGER, TRACE = "eager", "trace"
"""The values of `compiler` that are not backends of torch.compile."""


@dataclass(frozen=True)
class Kernel:
    """A function that stands in for an aten operator, or for the submodules of a class."""

    name: str
    replaces: str  # "aten.add.Tensor", or the name of a module's class.
    file: Path

    @property
    def is_operator(self) -> bool:
        return self.replaces.startswith("aten.")

    @property
    def function(self) -> str:
        return f"{self.file.parent.name}_kernel_impl"


@dataclass(frozen=True)
class LoadModel(Loader):
    recipe: Recipe
    inputs: Artifact
    device: str = "cpu"
    threads: int = 1
    mode: str = "inference"
    precision: str = "fp32"
    tf32: bool = False
    channels_last: bool = False
    compiler: str = EAGER
    dynamic: bool = False
    fullgraph: bool = False
    kernels: tuple[Kernel, ...] = ()
    generates: bool = False  # Else a language model makes one pass with no cache, as its reference does.
    phase: Phase | None = None
    dropout: bool = True
    trained_outputs: tuple[str, ...] | None = None
    learning_rate: float = 0  # At 0 a step does all its work, and each call still starts from the same weights.

    def load(self, context: Context) -> "Inference":
        from abreast.engines.torch.worker.generating import Generating
        from abreast.engines.torch.worker.sessions import Inference, Training
        from abreast.engines.torch.worker.torchbench import OwnTest

        kind: type[Inference] = Training if self.mode == "training" else Inference
        if isinstance(self.recipe, BenchmarkModel):
            kind = OwnTest
        elif self.generates:
            kind = Generating
        session = kind(self, context)
        session.start(context)
        return session


@dataclass(frozen=True)
class LoadProfiled(Loader):
    model: LoadModel

    def load(self, context: Context) -> Session:
        from abreast.engines.torch.worker import profiling

        return profiling.load(self.model, context)


@dataclass(frozen=True)
class Probe(Task[str]):
    device: str

    def run(self, context: Context) -> str:
        from abreast.engines.torch.worker import sessions

        return sessions.probe(self.device)


@dataclass(frozen=True)
class SaveOutputs(Task[None]):
    """Those of the last of so many calls."""

    model: LoadModel
    calls: int = 1

    def run(self, context: Context) -> None:
        session = self.model.load(context)
        for _ in range(self.calls):
            session.feed(tensors.load(self.model.inputs.path))
            session.call()
        tensors.save(session.outputs(), context.out / tensors.FILE)
