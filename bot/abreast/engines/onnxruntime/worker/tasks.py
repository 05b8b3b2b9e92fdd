from dataclasses import dataclass

from abreast.worker import Artifact, Context, Loader, Session, Task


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

    def load(self, context: Context) -> Session:
        from abreast.engines.onnxruntime.worker import runtime

        return runtime.load(self, context)
