"""What a task is told."""

import importlib
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any


@dataclass
class Job:
    """A task sees only what its cache key covers: `options` holds just the keys that bear on it."""

    source: str
    engine: str
    device: str
    options: dict[str, Any]  # A file is a local path.
    paths: dict[str, str]  # "model" is the model's folder. Others are products of earlier stages, and "out".
    facts: dict[str, str] = field(default_factory=dict)  # What the task wants recorded in the results.
    depends: set[Path] | None = field(default_factory=set)  # Files that other processes read for it. None: unknown.

    def path(self, name: str) -> Path:
        return Path(self.paths[name])

    def depend_on(self, *files: Path) -> None:
        if self.depends is not None:
            self.depends.update(files)

    def source_module(self) -> ModuleType:
        return importlib.import_module(f".sources.{self.source}", __package__)

    def engine_module(self) -> ModuleType:
        return importlib.import_module(f".engines.{self.engine}", __package__)
