"""How an engine reads its own project's test suites. It is internal, and may change in any release."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.records import Device
from abreast.schema.settings.model import Model
from abreast.suite.layers import Table


@dataclass(frozen=True)
class FoundModel:
    name: str
    folder: Path
    model: Model
    suite: Path
    native: object = None  # What a layout knows of it, if one has found it.


@dataclass(frozen=True)
class ForTarget:
    """What a target's own keys make of a layout's tests."""

    implied: Table = field(default_factory=dict)  # Options for all its models. Every other layer overrules them.
    models: dict[str, Model | None] = field(default_factory=dict)  # By name. None is a test for other hardware.


class Layout(ABC):
    target_keys: ClassVar[tuple[str, ...]]
    """Those that `for_target` reads. A model cannot set them."""

    @abstractmethod
    def models(self, folders: Sequence[tuple[Path, Path]]) -> list[FoundModel]:
        """Its tests in these folders, each of which comes after its suite."""

    @abstractmethod
    def for_target(self, models: Sequence[FoundModel], target: Table, device: Device, root: Path) -> ForTarget: ...

    @abstractmethod
    def rewritten(
        self, found: FoundModel, benchmark: AnyBenchmark, key: tuple[str, ...], value: Any, read: Callable[[Path], str]
    ) -> tuple[Path, str] | None:
        """The file that holds this golden or xfail of its test, and the text with the new value. None if none does."""
