"""How a worker gets a PyTorch module, whichever source gave it and whichever engine takes it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from abreast.worker.arguments import Template
from abreast.worker.interface import Context

Examples = list[tuple[str, Any]]
"""The tensors of a model's example inputs, each with its name if it has one."""


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    seed: int
    arguments: Template | None = None
    """How the inputs become a call's arguments, with their strides."""
    input_names: tuple[str, ...] | None = None
    """One for each input that the user gave, and empty if it has no name. None stands for the example inputs."""
    by_name: bool = False
    """Whether those names must be the model's."""

    @abstractmethod
    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        """The module in evaluation mode with seeded weights, which takes tensors by position, and its examples."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What the model is, with no local path."""
