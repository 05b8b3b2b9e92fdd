"""Work for a side's Python, with all that it may see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from abreast.schema.settings.model import File
from abreast.worker import Artifact, Loader, Task

Reply = TypeVar("Reply")
Work_co = TypeVar("Work_co", bound=Task[object] | Loader, covariant=True)


@dataclass(frozen=True)
class Requirement:
    """A module that a step imports."""

    module: str
    package: str  # What to install for it.
    extra: str | None = None  # The extra of abreast's that installs it.


NUMPY = Requirement("numpy", "numpy")


@dataclass(frozen=True)
class Needs:
    """What a step needs of the side's Python."""

    requires: tuple[Requirement, ...] = ()  # The side's own are used. Any that it lacks is borrowed from abreast.
    preload: tuple[str, ...] = ()  # Modules that are slow to import. A fork server imports them once for all.
    user_code: bool = False  # It runs the repository's Python, and so sees the checkout.
    optional: tuple[str, ...] = ()  # Modules that it uses if the side has them.
    variables: tuple[str, ...] = ()  # Globs of the environment variables that it reads, beyond the usual ones.
    unbounded: bool = False  # It reads a place that no key can cover, so it is never cacheable.

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            requires=tuple(dict.fromkeys(self.requires + other.requires)),
            preload=tuple(dict.fromkeys(self.preload + other.preload)),
            user_code=self.user_code or other.user_code,
            optional=tuple(dict.fromkeys(self.optional + other.optional)),
            variables=tuple(dict.fromkeys(self.variables + other.variables)),
            unbounded=self.unbounded or other.unbounded,
        )


@dataclass(frozen=True)
class Step(Generic[Work_co]):
    """A task or a loader, and its surroundings."""

    work: Work_co
    needs: Needs = Needs()
    files: Mapping[str, Artifact] = field(default_factory=dict)
    """What to put into the step's staged folder, by relative path."""
    cacheable: bool = False
    """Whether its fields, its files and the installed packages are all that it depends on. It is then shown nothing
    else. A task's product is kept, and two sides whose loaders have the same key are not timed."""
    once: bool = False
    """Whether a task that is not cacheable need be done only once in a job, on each side."""


@dataclass(frozen=True)
class Product(Generic[Reply]):
    """What a task returned, and what it wrote."""

    value: Reply
    folder: Artifact
    files: Mapping[str, Artifact]  # By relative path.
    key: str | None  # The one that it is kept under, if it is kept.


class Builder(Protocol):
    """Does a source's or an engine's work for one benchmark on one side."""

    def locate(self, file: File, key: str, beside: Sequence[str] = ()) -> Artifact:
        """A file that the model names under this key, downloaded if need be. Its digest covers those `beside` it."""

    def perform(self, step: Step[Task[Reply]]) -> Product[Reply]:
        """The task's product, from the cache if it is there."""
