"""Something that runs models."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from abreast.api.benchmark import Benchmark
from abreast.api.graph import Graph
from abreast.api.programs import Program
from abreast.api.steps import Builder, Requirement, Step
from abreast.schema.plugins import EngineOptions, Extra
from abreast.schema.records import Stage
from abreast.schema.settings.model import File
from abreast.worker import Artifact, Loader, Task
from abreast.worker.requests import Called

if TYPE_CHECKING:
    from abreast.run.inspector import Inspector
    from abreast.schema.results import Metric, Outcome
    from abreast.suite.layout import Layout

Settings = TypeVar("Settings", bound=EngineOptions)
Loadable = TypeVar("Loadable", bound=Program)


@dataclass(frozen=True)
class Figures:
    """What one run of an engine that measures itself has reported. The name "" stands for the benchmark itself."""

    values: "Mapping[tuple[str, str], Metric]" = field(default_factory=dict)  # By name and metric, one sample each.
    unmeasured: "Mapping[str, Outcome]" = field(default_factory=dict)  # The names that failed, or were skipped.
    notes: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*(name for name, _ in self.values), *self.unmeasured]


@dataclass(frozen=True)
class Failure(Generic[Loadable]):
    """All that is known of a benchmark that failed, from its compile on. A regression has the stage `measure`."""

    stage: Stage
    program: Loadable
    inputs: Artifact | None
    facts: Mapping[str, str]
    outputs: Sequence[str] = ()
    """For wrong outputs: the file to write each one to, in numpy's format or as raw bytes. abreast adds their check."""


class Engine(ABC, Generic[Settings, Loadable]):
    """It must set `name` and `accepts`, and define `load`. Planning loads it, so its module imports no ML package.

    `Settings` is the class of its `Options`, and `Loadable` the format that `compile` and `load` are given.
    """

    name: ClassVar[str]
    accepts: ClassVar[tuple[type[Program], ...]]
    """The formats that it takes, the best first. It gets every model whose source can give one of them."""
    Options: ClassVar[type[EngineOptions]] = EngineOptions
    requires: ClassVar[tuple[Requirement, ...]] = ()
    """What a side must have itself to run a model. These are under test, so they are never borrowed."""
    packages: ClassVar[tuple[str, ...]] = ()
    """Further packages whose versions the report and `abreast doctor` show."""
    workers: ClassVar[tuple[str, ...]] = ()
    """The modules or packages of its tasks and loaders. They are copied to each side, and are part of every key."""
    extras: ClassVar[tuple[Extra, ...]] = ("onnx", "models")
    """The extras of abreast's that the workflow installs for it, unless the target says otherwise."""
    server_megabytes: ClassVar[int] = 35
    """About what a process holds once it has imported the engine."""
    measures_itself: ClassVar[bool] = False
    """Whether a call is a whole run that reports its own `figures`. It then gets no inputs, and no warm-up."""
    signless_integers: ClassVar[bool] = False
    """Whether its `i8` may stand for `ui8`, and so for each width. An output then has the sign of the right one."""
    generates: ClassVar[bool] = False
    """Whether it gets the models with task = "generate". `abreast.worker.generation.GraphSession` has their loop."""
    runs_torchbench: ClassVar[bool] = False
    """Whether TorchBench's `RUN_TORCHBENCH` directive may choose its targets."""

    @property
    def compiles(self) -> bool:
        return type(self).compile is not Engine.compile

    @property
    def shown_packages(self) -> list[str]:
        return [*self.packages, *(needed.package for needed in self.requires if needed.module != "numpy")]

    def required_for(self, benchmark: Benchmark[Settings]) -> tuple[Requirement, ...]:
        """Those of `requires` that these options need."""
        return self.requires

    def configure(self, benchmark: Benchmark[Settings]) -> Settings:
        """Its options, with the defaults that follow from the device. It raises InputError for wrong ones."""
        return benchmark.settings

    def files(self, benchmark: Benchmark[Settings]) -> Iterable[tuple[File, str]]:
        """Each file that its options name, with the key. They are fetched with the model's."""
        return ()

    def unsupported(self, benchmark: Benchmark[Settings]) -> str | None:
        """Why these options cannot go together. Axes multiply, so such a benchmark is skipped and is no error."""
        return None

    def probe(self, benchmark: Benchmark[Settings]) -> Step[Task[str]] | None:
        """The step that opens the device and gives its name, or "". If this or the step fails, the job cannot run."""
        return None

    def convert(
        self, benchmark: Benchmark[Settings], program: Program, inputs: Artifact | None, builder: Builder
    ) -> Any:
        """The program as a `Loadable`, if the engine has an importer of its own.

        A model that is only to be compiled has no inputs, unless an export needed them.
        """
        return program

    def compile(self, benchmark: Benchmark[Settings], program: Loadable) -> Step[Task[dict[str, float]]] | None:
        """The step that compiles ahead of time. It gives compilation metrics, and its folder is `program.compiled`."""
        return None

    @abstractmethod
    def load(self, benchmark: Benchmark[Settings], program: Loadable, inputs: Artifact) -> Step[Loader]:
        """The step that loads the model and its inputs. `abreast.worker.tensors.load` reads `inputs`."""

    def own_timer(self, benchmark: Benchmark[Settings], program: Loadable, inputs: Artifact) -> Loader | None:
        """If a tool of its own is to time the model: a loader whose call runs that, and gives `call_seconds`."""
        return None

    def is_reference(self, benchmark: Benchmark[Settings]) -> bool:
        """Whether the benchmark runs just as the source's reference does, which can then prove nothing of it."""
        return False

    def reference(self, benchmark: Benchmark[Settings], program: Program, inputs: Artifact) -> Step[Loader] | None:
        """The step that loads the source's program as the reference, in place of the source's own.

        It gets the same calls in turn, so its state and what it writes are compared too.
        """
        return None

    def gives_plain_outputs(self, benchmark: Benchmark[Settings]) -> bool:
        """Whether its outputs are those of one inference, which `expected` can hold."""
        return True

    def precision(self, benchmark: Benchmark[Settings]) -> str:
        """It is "fp16", "bf16" or "int8" if it computes an fp32 model with fewer bits. That widens the tolerances."""
        return "fp32"

    def figures(self, benchmark: Benchmark[Settings], calls: Sequence[Called]) -> Figures:
        """With `measures_itself`: what a run reported. It has a call for each instance."""
        raise NotImplementedError

    def reproduce(self, benchmark: Benchmark[Settings], failure: Failure[Loadable], out: Path) -> list[str]:
        """Shell lines that repeat the failure without abreast. They run in `out`, where it puts the files for them."""
        return []

    def profile(
        self, benchmark: Benchmark[Settings], program: Loadable, inputs: Artifact, builder: Builder
    ) -> Step[Loader] | None:
        """The step that loads the model under a profiler. Its session must define `Session.profile`."""
        return None

    def graph(
        self, benchmark: Benchmark[Settings], program: Loadable, inputs: Artifact, builder: Builder
    ) -> Graph | None:
        """How to cut a program that was never ONNX. It is internal, and may change in any release."""
        return None

    def inspector(self) -> "Inspector | None":
        """Further checks that need the driver itself. It is internal, and may change in any release."""
        return None

    def layout(self) -> "Layout | None":
        """How it reads its own project's test suites. It is internal, and may change in any release."""
        return None
