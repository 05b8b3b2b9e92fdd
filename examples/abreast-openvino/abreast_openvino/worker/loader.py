from dataclasses import dataclass

from abreast.worker import Artifact, Context, Loader, Session


@dataclass(frozen=True)
class LoadModel(Loader):
    """Its fields are all that a session depends on, so two sides with equal loaders need no timing."""

    model: Artifact
    inputs: Artifact
    threads: int
    precision: str
    static_shapes: bool
    profiles: bool = False

    def load(self, context: Context) -> Session:
        from abreast_openvino.worker.runtime import OpenVinoSession  # Only a side's Python may import openvino.

        return OpenVinoSession(self)
