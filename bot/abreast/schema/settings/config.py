"""`abreast.toml`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from abreast.schema import plugins
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_toml
from abreast.schema.gate import GatePolicy
from abreast.schema.plugins import EngineName, Extra
from abreast.schema.records import Device, Settings, parse
from abreast.schema.settings.history import HistorySettings
from abreast.schema.settings.model import Model, Name, Tuning

CONFIG_NAME = "abreast.toml"
ALL = "all"
COMP_STATS = "comp-stats"
DEFAULT = "default"
HOSTED = ["ubuntu-latest"]
MAX_LEGS = 256  # GitHub's limit for one matrix.
MAX_NAMES = 1000
QUEUE_TIMEOUT = 120
NAME = re.compile(r"\w(?:[\w.+-]{0,62}[\w+])?")


def is_hosted(labels: Sequence[str]) -> bool:
    """Whether the labels name one of GitHub's standard runners."""
    return len(labels) == 1 and bool(
        re.fullmatch(r"(ubuntu|windows|macos)-(latest|slim|[\d.]+)(-arm|-intel)?", labels[0])
    )


def _fit_for_a_directive(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError("a name has at most 64 letters, digits and _ . + -, and no . or - at an end. Rename it.")
    return name


When = Literal["always", "postsubmit", "schedule", "request"]
Word = Annotated[str, AfterValidator(_fit_for_a_directive)]
Labels = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]


class GitSuite(Settings):
    git: str
    rev: str
    path: str = "."


class Wheels(Settings):
    artifact: str
    workflow: str


class Container(Settings):
    image: Annotated[str, Field(min_length=1)]
    options: str = ""  # For `docker create`, such as the devices to pass through.


class Work(Settings):
    """One of the repository's own jobs, or what a target has in common with one."""

    needs: list[str] = []
    paths: list[str] = []
    when: When = "always"


class Target(Work, Tuning):
    when: When = "request"
    engine: EngineName
    device: Device = "cpu"
    runs_on: Labels = HOSTED
    container: Container | None = None
    timeout_minutes: Annotated[int, Field(ge=1, le=7000)] = 120  # For each shard.
    explain_budget: Annotated[float, Field(ge=0)] = 600  # Seconds for each shard. With 0 nothing is explained.
    extras: list[Extra] | None = None  # What the workflow installs. If unset, all that the engine may need.
    models: list[str] | None = None
    shards: Annotated[int, Field(ge=1, le=MAX_LEGS)] = 1
    required: bool = True
    always_time: bool = False  # It is timed whenever it runs, also where it would only be validated.
    variants: dict[Name, Tuning] = {}
    setup: str | None = None
    wheels: Wheels | None = None
    python_path: list[str] | None = None
    base: Literal["checkout", "history"] = "checkout"

    @property
    def compiles(self) -> bool:
        """Whether its engine compiles ahead of time, and so has statistics that need no device."""
        return plugins.engine(self.engine).compiles


class Rule(Settings):
    """More jobs and benchmarks for a kind of pull request. One matching glob is enough."""

    titles: list[str] = []
    branches: list[str] = []
    labels: list[str] = []
    jobs: list[str] = []
    benchmarks: list[str] = []
    opt_out: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")] | None = None

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        if not (self.titles or self.branches or self.labels):
            raise ValueError("this rule matches no pull request. Give it titles, branches or labels.")
        if not (self.jobs or self.benchmarks):
            raise ValueError("this rule adds nothing. Give it jobs or benchmarks.")
        return self


class Config(Settings):
    format: Literal[1] = 1
    suites: list[str | GitSuite] = []
    setup: str | None = None
    wheels: Wheels | None = None
    python_path: list[str] = ["."]
    skip_paths: list[str] = []
    comp_stats_runs_on: Labels | None = None
    queue_timeout: Annotated[float, Field(ge=1, le=300)] = QUEUE_TIMEOUT  # Minutes that a job waits for a runner.
    jobs: dict[Word, Work] = {}
    targets: dict[Word, Target] = {}
    presets: dict[Word, list[str]] = {}
    rules: dict[Word, Rule] = {}
    runner_envs: dict[Word, list[str]] = {}
    models: dict[str, Model] = {}
    aliases: dict[str, str] = {}  # A renamed model's or benchmark's old name → its new one.
    gate: GatePolicy = GatePolicy()
    history: HistorySettings = HistorySettings()

    def target(self, name: str) -> Target:
        if name not in self.targets:
            raise InputError(f'{CONFIG_NAME}: there is no target "{name}". {suggestion(name, self.targets)}')
        return self.targets[name]

    @property
    def work(self) -> dict[str, Work]:
        """The jobs and the targets."""
        return {**self.jobs, **self.targets}

    @property
    def job_names(self) -> list[str]:
        """What a `ci-*` directive may name."""
        return list(dict.fromkeys([*self.jobs, *self.targets, *self.presets, DEFAULT, ALL]))

    @property
    def benchmark_names(self) -> list[str]:
        """What a request for benchmarks may name."""
        return list(dict.fromkeys([*self.targets, *self.presets, DEFAULT, ALL, COMP_STATS]))

    def targets_in(self, name: str) -> list[str]:
        """The targets, and perhaps `comp-stats`, that one of `benchmark_names` stands for."""
        if name in self.presets:
            return [each for each in _reachable(name, self.presets) if each not in self.presets]
        return list(self.targets) if name in (ALL, DEFAULT) and name not in self.targets else [name]

    def needed_by(self, name: str) -> list[str]:
        """All that a job or target needs, directly or not."""
        return _reachable(name, {each: job.needs for each, job in self.work.items()})[1:]

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if (count := len(self.jobs) + len(self.targets) + len(self.presets)) > MAX_NAMES:
            raise ValueError(f"it has {count} jobs, targets and presets, over the limit of {MAX_NAMES}. Remove some.")
        taken = {ALL: "reserved", COMP_STATS: "reserved"}
        for table, names in (("jobs", self.jobs), ("targets", self.targets), ("presets", self.presets)):
            for name in names:
                if holder := taken.get(name.lower()):
                    raise ValueError(f"{table}.{name}: the name is {holder}, and case does not count. Rename it.")
                taken[name.lower()] = f"taken by {table}.{name}"
        if DEFAULT in self.jobs:
            raise ValueError(f"jobs.{DEFAULT}: the name belongs to a preset. Rename the job.")
        return self

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        for table, jobs in (("jobs", self.jobs), ("targets", self.targets)):
            for name, job in jobs.items():
                _insist(f"{table}.{name}.needs", job.needs, self.jobs, "job")
        for name, members in self.presets.items():
            _insist(f"presets.{name}", members, [*self.targets, *self.presets, COMP_STATS], "target or preset")
        for name, rule in self.rules.items():
            _insist(f"rules.{name}.jobs", rule.jobs, self.job_names, "job, target or preset")
            _insist(f"rules.{name}.benchmarks", rule.benchmarks, self.benchmark_names, "target or preset")
        _refuse_cycles("jobs", {name: job.needs for name, job in self.jobs.items()})
        _refuse_cycles("presets", self.presets)
        return self


def _insist(place: str, names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f'{place}: there is no {kind} "{name}". {suggestion(name, known)}')


def _refuse_cycles(table: str, graph: Mapping[str, list[str]]) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        raise ValueError(f"{table}.{circle[0]}: {' → '.join(circle)} is a circle. Remove one link.") from None


def _reachable(start: str, graph: Mapping[str, list[str]]) -> list[str]:
    found, seen = [start], {start}
    for name in found:
        fresh = [each for each in dict.fromkeys(graph.get(name, [])) if each not in seen]
        seen.update(fresh)
        found.extend(fresh)
    return found


def read_config(path: Path) -> Config:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Run `abreast init` at the repository's root to write one.")
    return parse(Config, read_toml(path), path)
