"""A model in each of the formats that pass from a source to an engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from abreast.api.steps import Needs
from abreast.worker import Artifact
from abreast.worker.declared import Declared
from abreast.worker.generation import Phase
from abreast.worker.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Program:
    needs: Needs = field(default_factory=Needs)
    """What any step that reads it needs. abreast adds these to each step that an engine returns."""
    compiled: Artifact | None = None
    """The folder that the engine's compile step wrote, once there is one."""
    output_names: tuple[str, ...] | None = None
    """The model's own names for its outputs, in their order. They replace whatever names an engine gives."""
    declared_inputs: tuple[Declared, ...] | None = None
    """What the model's file says that it takes, where the source has read that."""
    dropout: bool = True
    """It is off only for a check of an engine that reported masks of its own."""
    trained_outputs: tuple[str, ...] | None = None
    """For a reference that trains: the names, or else positions, of the only outputs that its loss is to take."""
    has_state: bool = False
    """Whether a second call may rightly give other outputs than the first, as far as the model's files tell."""
    origin: "Program | None" = None
    """What it was exported or imported from. Then no file of the user's lies beside it."""
    phase: Phase | None = None
    """For timing a language model: the only part of its generation that a call is to make."""


@dataclass(frozen=True)
class TorchProgram(Program):
    """A PyTorch module. Only a worker can build it."""

    recipe: Recipe


@dataclass(frozen=True)
class OperatorProgram(TorchProgram):
    """One aten operator. An engine gets these only if `accepts` names this class."""


@dataclass(frozen=True)
class TorchBenchProgram(TorchProgram):
    """A model with its own inputs, `eval()` and `train()`. An engine gets these only if `accepts` names this class."""


@dataclass(frozen=True)
class OnnxProgram(Program):
    """The file's digest covers the external data beside it."""

    file: Artifact
    decode: Artifact | None = None
    """A language model's decode step. `file` is then its prefill."""


@dataclass(frozen=True)
class MlirModule:
    name: str
    file: Artifact
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class MlirProgram(Program):
    """Modules in the order in which they are linked, and their parameter archives by scope."""

    modules: tuple[MlirModule, ...]
    weights: Mapping[str, tuple[Artifact, ...]]


@dataclass(frozen=True)
class CommandProgram(Program):
    """A team's own driver, and the glob of the results that it writes."""

    command: tuple[str, ...]
    results: str | None
