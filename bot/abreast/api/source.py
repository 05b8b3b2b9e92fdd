"""A way to give a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from abreast.api.benchmark import AnyBenchmark
from abreast.api.programs import Program
from abreast.api.steps import Builder, Step
from abreast.schema.settings.model import File
from abreast.worker import Artifact, Loader, Task, Tensor
from abreast.worker.nodes import Node


class Source(ABC):
    key: ClassVar[str]
    """The key of model.toml that gives such a model."""
    formats: ClassVar[tuple[type[Program], ...]]
    """Its own format, and then those that it can be exported to."""
    extra: ClassVar[str | None] = None
    """The extra of abreast's that installs what it needs."""
    takes_arguments: ClassVar[bool] = False
    takes_dims: ClassVar[bool] = False
    has_reference: ClassVar[bool] = False
    makes_its_inputs: ClassVar[bool] = False
    is_defined_by_its_folder: ClassVar[bool] = True
    """Whether a change to its own files may change its outputs. Else they are code under test like any other."""

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        """Each file that `fetch` would look for, with its key. They are checked before any long work."""
        return ()

    def beside(self, file: Path) -> list[str]:
        """The files that hold the data of a model's file, as far as abreast's own Python can tell."""
        return []

    @abstractmethod
    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        """The model in the source's own format. One that is only to be compiled may leave its weights out."""

    def arrange(self, benchmark: AnyBenchmark, program: Program, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """The user's inputs in the order in which the model takes them. It raises InputError for a wrong name."""
        return inputs

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]] | None:
        """For a model that lists no inputs: the step that saves some, in `tensors.FILE`."""
        return None

    def with_new_tokens(self, benchmark: AnyBenchmark, program: Program, prompt: Artifact) -> Step[Task[None]]:
        """For a language model: the step that saves the prompt and the reference's new tokens, in `tensors.FILE`."""
        raise NotImplementedError

    def export(self, program: Program, to: type[Program], inputs: Artifact, builder: Builder) -> Program:
        """The model in another of `formats`."""
        raise NotImplementedError

    def reference(self, program: Program, inputs: Artifact) -> Step[Task[None]]:
        """With `has_reference`: the step that saves the right outputs, in `tensors.FILE`."""
        raise NotImplementedError

    def load_reference(self, program: Program, inputs: Artifact) -> Step[Loader] | None:
        """The reference as a session, if its state and writes are worth comparing between the sides."""
        return None

    def trace(self, model: Step[Loader]) -> Step[Task[list[Node]]] | None:
        """For a loader of the source's own format: the step that saves a call's inner values, in `tensors.FILE`."""
        return None

    def with_weights_of(self, program: Program, own: Builder, other: Program, others: Builder) -> Program | None:
        """The program with the other side's seeded weights, matched by name. None if they have none in common."""
        return None
