"""One case of one model on one variant of one target, with all its options."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from abreast.schema.names import benchmark_id
from abreast.schema.plugins import EngineOptions
from abreast.schema.records import Device
from abreast.schema.report import FIRST_TOKEN, LATENCIES, PER_TOKEN
from abreast.schema.settings.model import Options
from abreast.schema.settings.variants import Variant

if TYPE_CHECKING:
    from abreast.api.engine import Engine
    from abreast.api.source import Source

Settings_co = TypeVar("Settings_co", bound=EngineOptions, covariant=True)

ROOT = "//"
"""A path that starts so is relative to the checkout's root, not to the model's folder."""


@dataclass(frozen=True)
class Benchmark(Generic[Settings_co]):
    model: str
    case: str
    target: str
    labels: dict[str, str]  # The axes that are part of the id.
    engine: "Engine[Any, Any]"
    device: Device
    source: "Source"
    folder: Path  # The model's.
    suite: Path
    root: Path  # The checkout's.
    variant: Variant
    options: Options  # Those that hold for every engine.
    settings: Settings_co  # The engine's own.
    shared_dims: frozenset[str] = frozenset()  # Those of `dims` that were set for many models at once.
    locked_in: Path | None = None  # The checkout whose lock file holds for it, if that is not its own.

    @property
    def id(self) -> str:
        return benchmark_id(self.model, self.case, self.target, self.labels)

    @property
    def timed_metrics(self) -> list[str]:
        return [FIRST_TOKEN, PER_TOKEN] if self.options.generates else ["latency"]

    def path(self, written: str) -> Path:
        """The place that a path in the model's options stands for."""
        if written.startswith(ROOT):
            return self.root / written.removeprefix(ROOT)
        return self.folder / written

    def min_effect(self, metric: str) -> float | None:
        """The smallest change that should alert, if the user set one."""
        given = self.options.min_effect
        if not isinstance(given, dict):
            return None
        return given.get(metric, given.get("latency") if metric in LATENCIES else None)

    def written(self) -> dict[str, Any]:
        """All the options that were set, as they would stand in a file."""
        return self.options.written() | self.variant.written() | self.settings.written()


AnyBenchmark = Benchmark[EngineOptions]
