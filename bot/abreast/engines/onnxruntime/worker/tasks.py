from dataclasses import dataclass

from abreast.worker import Artifact, Context, Loader, Session, Task
from abreast.worker.generation import Phase


@dataclass(frozen=True)
class Probe(Task[str]):
    device: str
    flags: tuple[str, ...]

    def run(self, context: Context) -> str:
        from abreast.engines.onnxruntime.worker import runtime

        return runtime.probe(self.device, self.flags, context)


@dataclass(frozen=True)
class LoadModel(Loader):
    file: Artifact
    inputs: Artifact
    device: str
    threads: int
    flags: tuple[str, ...]
    decode: Artifact | None = None  # Of a language model.
    phase: Phase | None = None

    def load(self, context: Context) -> Session:
        from abreast.engines.onnxruntime.worker import runtime

        return runtime.load(self, context)


@dataclass(frozen=True)
class Layers:
    by_name: dict[str, str]  # Of a node, before or after optimisation, or of a value.
    nodes: dict[str, int]  # How many each layer has before optimisation.


@dataclass(frozen=True)
class NameLayers(Task[Layers]):
    model: LoadModel

    def run(self, context: Context) -> Layers:
        from abreast.engines.onnxruntime.worker import naming

        return naming.layers(self.model, context)


@dataclass(frozen=True)
class LoadProfiled(Loader):
    model: LoadModel
    layers: Layers

    def load(self, context: Context) -> Session:
        from abreast.engines.onnxruntime.worker import runtime

        session = runtime.load_profiled(self.model, context)
        session.layers, session.nodes = self.layers.by_name, self.layers.nodes
        return session
