"""What worker code implements, and what it is given.

A task or loader is a frozen dataclass. abreast builds it in its own process and sends it to a side's Python, so its
module imports an ML package only inside methods.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from abreast.worker.tensors import Tensor

Reply_co = TypeVar("Reply_co", covariant=True)


class TaskError(Exception):
    """A failure whose message says it all, so that no traceback is shown. `commands` are shell lines that repeat it."""

    def __init__(self, message: str, commands: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.commands = list(commands)


class NotImplementedHere(TaskError):
    """The model says that it has no such test. If it does so as it loads or in its first call, it is skipped."""


@dataclass(frozen=True)
class Artifact:
    """A file or folder. A cache key takes its digest, and a worker its path."""

    path: Path
    digest: str


@dataclass
class Context:
    """Where a task or loader works, and what it wants recorded."""

    out: Path
    """A task writes its product into this empty folder. A benchmark's loaders share theirs, as a JIT cache would."""
    stage: Path
    """The folder that holds the step's `files`."""
    cores: tuple[int, ...] = ()
    """While timing: the cores of this process alone, for an engine that pins its own threads."""
    instance: int = 0
    side: str = ""
    """Whether this is base or head. A cacheable step is not told."""
    facts: dict[str, str] = field(default_factory=dict)
    """They go into the results, to prove that the options took effect."""
    cacheable: bool = True
    """A task clears this if it had to use something that its key does not cover."""


class Task(ABC, Generic[Reply_co]):
    """Work that a fresh process does once. It returns plain values or dataclasses, which come back as JSON."""

    @abstractmethod
    def run(self, context: Context) -> Reply_co: ...


@dataclass(frozen=True)
class Evidence:
    """What a session can tell once it has been called."""

    facts: dict[str, str] = field(default_factory=dict)
    idle: list[str] = field(default_factory=list)
    """The options that changed nothing. The benchmark is then skipped, so that no figure stands under their name."""
    compile_seconds: float | None = None
    """The CPU time of a compile that loading did."""
    own_masks: bool = False
    """Whether it drew dropout masks that its reference may not draw alike."""
    files: list[str] = field(default_factory=list)
    """The results that the call wrote, if the engine measures itself."""
    modules: list[str] = field(default_factory=list)
    """Python files that another process would import for the call. Base may use none of head's."""
    counts: dict[str, int] = field(default_factory=dict)
    """Exact figures that are shown beside the timings, and decide no verdict."""
    faults: dict[str, list[str]] = field(default_factory=dict)
    """By metric: the reason for each case of something that head may not have more of, such as a graph break."""
    call_seconds: float | None = None
    """For the session of `Engine.own_timer`: the time of one call of the model, as its tool measured it."""


@dataclass(frozen=True)
class Span:
    """The time of one dispatch, node or operator in one call. No two spans cover the same time."""

    operation: str
    """With no number that only tells its position, so that it has the same name on both sides."""
    nanoseconds: int
    layer: str = ""
    """The model's own name for where it lies, such as "encoder.layer.3.attention"."""
    kind: str = ""
    """What it has in common with like operations, such as "matmul". It is the operation by default."""
    place: str = ""
    """With no layer: where it stands in the model's file. It is used if both sides have the same `Spans.source`."""


@dataclass(frozen=True)
class Spans:
    """What a profiler saw in one process."""

    calls: list[list[Span]]
    nodes: dict[str, int] = field(default_factory=dict)
    """How many nodes each layer has before any is fused. It tells a split layer from one that has grown."""
    source: str = ""


class Session(ABC):
    """A loaded model, with its inputs already on the device."""

    @abstractmethod
    def call(self) -> None:
        """Run the model, and return once the device has finished. This, and nothing else, is timed."""

    @abstractmethod
    def outputs(self) -> list["Tensor"]:
        """What the last call gave."""

    def feed(self, inputs: Sequence["Tensor"]) -> None:
        """Take these inputs for the calls that follow. They have the shapes of the first. The model's state stays."""
        raise TaskError(f"{type(self).__name__} has no method `feed`, so a second call cannot be checked. Add it.")

    def written(self) -> list["Tensor"]:
        """If a call can write into its inputs: all of them as the last call left them, in their order."""
        return []

    def state(self) -> list["Tensor"]:
        """The model's own named tensors after the last call. `Tensor.role` says how they are given."""
        return []

    def has_drawn(self) -> bool:
        """Whether a call has drawn random numbers since the inputs were given. `feed` must then seed them again."""
        return False

    def restorer(self) -> Callable[[], None] | None:
        """If a call changes its inputs or buffers, a function that puts them back. It runs between calls, untimed."""
        return None

    def evidence(self) -> Evidence:
        """Asked once, after the calls that are checked."""
        return Evidence()

    def usage(self) -> dict[str, tuple[float, str]]:
        """Further figures of this process, by metric, each with its unit."""
        return {}

    def profile(self) -> Spans:
        """For the session of `Engine.profile`: the spans of each call so far. It is asked once, at the end."""
        raise TaskError(f"{type(self).__name__} has no method `profile`. Add it.")


class Loader(ABC):
    """How to load a model. Each process that calls the model loads it afresh."""

    @abstractmethod
    def load(self, context: Context) -> Session: ...
