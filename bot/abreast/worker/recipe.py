"""How a worker gets a PyTorch module, whichever source gave it and whichever engine takes it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from abreast.worker.arguments import Template
from abreast.worker.interface import Context


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    seed: int
    arguments: Template | None = None
    """How the inputs become a call's arguments, with their strides."""

    @abstractmethod
    def build(self, context: Context, to_time: bool = False) -> tuple[Any, list[Any] | None]:
        """The module in evaluation mode with seeded weights, and its example inputs if it has any."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What the model is, with no local path."""
