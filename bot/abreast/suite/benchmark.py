"""One case of one model on one variant of one target, with all its options."""

from dataclasses import dataclass
from pathlib import Path

from abreast.schema.model import Options
from abreast.schema.names import benchmark_id
from abreast.schema.records import Device, Engine
from abreast.schema.variants import Variant

SOURCES: dict[str, set[Engine]] = {
    "torch": {"iree", "onnxruntime", "torch"},
    "huggingface": {"iree", "onnxruntime", "torch"},
    "onnx": {"iree", "onnxruntime"},
    "mlir": {"iree"},
    "modules": {"iree"},
    "operator": {"torch"},
    "command": {"command"},
}
"""The key of model.toml that gives a model → the engines that can load it."""


@dataclass(frozen=True)
class Benchmark:
    model: str
    case: str
    target: str
    labels: dict[str, str]  # The axes that are part of the id.
    engine: Engine
    device: Device
    source: str
    folder: Path
    root: Path  # The checkout's.
    variant: Variant
    options: Options

    @property
    def id(self) -> str:
        return benchmark_id(self.model, self.case, self.target, self.labels)

    def min_effect(self, metric: str) -> float | None:
        """The smallest change that should alert, if the user set one."""
        given = self.options.min_effect
        return given.get(metric) if isinstance(given, dict) else None
