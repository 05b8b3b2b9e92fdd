"""`abreast.toml`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_toml
from abreast.schema.gate import GatePolicy
from abreast.schema.history_settings import HistorySettings
from abreast.schema.model import Model, Name, Tuning
from abreast.schema.records import Device, Engine, Settings, parse

CONFIG_NAME = "abreast.toml"

When = Literal["always", "postsubmit", "schedule", "request"]


class GitSuite(Settings):
    git: str
    rev: str
    path: str = "."


class Wheels(Settings):
    artifact: str
    workflow: str


class Job(Settings):
    needs: list[str] = []
    paths: list[str] = []
    when: When = "always"


class Target(Job, Tuning):
    when: When = "request"
    engine: Engine
    device: Device = "cpu"
    runs_on: list[str] = ["ubuntu-latest"]
    models: list[str] | None = None
    shards: Annotated[int, Field(ge=1, le=256)] = 1
    required: bool = True
    variants: dict[Name, Tuning] = {}
    setup: str | None = None
    wheels: Wheels | None = None
    python_path: list[str] | None = None
    base: Literal["checkout", "history"] = "checkout"


class Config(Settings):
    format: Literal[1] = 1
    suites: list[str | GitSuite] = []
    setup: str | None = None
    wheels: Wheels | None = None
    python_path: list[str] = ["."]
    skip_paths: list[str] = []
    jobs: dict[Name, Job] = {}
    targets: dict[Name, Target] = {}
    presets: dict[Name, list[str]] = {}
    runner_envs: dict[Name, list[str]] = {}
    models: dict[str, Model] = {}
    aliases: dict[str, str] = {}  # A renamed model's or benchmark's old name → its new one.
    gate: GatePolicy = GatePolicy()
    history: HistorySettings = HistorySettings()

    def target(self, name: str) -> Target:
        if name not in self.targets:
            raise InputError(f'{CONFIG_NAME}: there is no target "{name}". {suggestion(name, self.targets)}')
        return self.targets[name]


def read_config(path: Path) -> Config:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Run `abreast init` at the repository's root to write one.")
    return parse(Config, read_toml(path), path)
