"""A model that can be cut, so that the values inside it become outputs. It is internal, and may change."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from abreast.api.programs import Program
from abreast.worker import Artifact
from abreast.worker.nodes import Node


class Graph(ABC):
    @abstractmethod
    def nodes(self) -> list[Node]:
        """Its inputs, and the tensors that depend on them, each after its own inputs."""

    @abstractmethod
    def cut(self, outputs: Sequence[str], inputs: Sequence[str] | None = None) -> Program:
        """The model as far as these nodes, for the engine's `convert`. With `inputs`, it takes those and no others."""

    def reference(self, outputs: Sequence[str]) -> Artifact | None:
        """The right values of these nodes, each named by its key, if it has a reference."""
        return None
