"""One benchmark on one side, and the value that each stage has given so far. Only the driver makes new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from abreast.api import Artifact, Figures, Needs, Program, Skipped, StageFailed, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import Loadable, StepBuilder
from abreast.schema.records import Stage
from abreast.schema.results import Checked, Metric, Outcome
from abreast.schema.settings.expectations import Golden
from abreast.sides.side import Side
from abreast.worker import Task, Tensor, tensors
from abreast.worker.recording import Recorded

_MESSAGE_LENGTH = 2000


@dataclass(frozen=True)
class Fetched:
    """What the stage `fetch` gives."""

    program: Program  # In its source's own format.
    files: Mapping[str, Artifact]  # Those that its options name.
    digests: dict[str, str]  # Of those, and of all in its folder.
    definition: str  # The digest of all that says what it computes.
    inputs: Artifact | None
    expected: Artifact | None
    others: Artifact | None = None  # The inputs from another seed.


@dataclass(frozen=True)
class Imported:
    """What the stage `import` gives."""

    program: Program  # In the engine's format.
    inputs: Artifact | None  # A model that is only compiled may have none.
    expected: Artifact | None
    shapes: str = ""
    names: tuple[str, ...] = ()
    others: Artifact | None = None  # Inputs of the same shapes and other values, if they are seeded.
    exported: Program | None = None  # What the engine's own importer was given.

    @property
    def script(self) -> tuple[Artifact, ...]:
        """The inputs of each call that is checked."""
        assert self.inputs is not None
        return (self.inputs, self.inputs, *filter(None, [self.others]))


@dataclass(frozen=True)
class Executable:
    """What the stage `compile` gives. For an engine that does not compile, it is the imported program."""

    program: Program
    step: Step[Task[dict[str, float]]] | None = None
    key: str | None = None  # Two with the same key are one product.
    metrics: dict[str, Metric] = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """What one call gave and wrote, or else the error that it raised."""

    inputs: Artifact
    file: Path | None = None
    error: str | None = None
    names: tuple[str, ...] | None = None  # Those of the outputs, in place of the engine's.
    shows_writes: bool = True  # Whether the file would hold any input or buffer that the model changes.
    left_out: frozenset[int | str] = frozenset()  # Positions of outputs, and roles.
    is_signless: bool = False
    is_expected: bool = False  # The user gave it, so a NaN in it is meant.

    def tensors(self) -> list[Tensor]:
        """The outputs come first."""
        found = tensors.load(self.file) if self.file else []
        if self.names is not None and len(self.names) == sum(tensor.role == "output" for tensor in found):
            found[: len(self.names)] = [replace(found[at], name=name) for at, name in enumerate(self.names)]
        return [tensor for at, tensor in enumerate(found) if self.left_out.isdisjoint([at, tensor.role])]

    def results(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors() if tensor.role in ("output", "gradient")]


def calls_in(
    folder: Path, recorded: Sequence[Recorded], inputs: Sequence[Artifact], names: tuple[str, ...] | None
) -> tuple[Call, ...]:
    return tuple(
        Call(given, folder / call.file if call.file else None, call.error, names)
        for call, given in zip(recorded, inputs, strict=True)
    )


@dataclass(frozen=True)
class Outputs:
    """What the stage `run` gives."""

    loadable: Loadable
    calls: tuple[Call, ...]
    peak_memory: int
    metrics: dict[str, Metric]  # The time of a compile that loading did.
    figures: Figures | None = None  # If the engine measures itself.
    put_back: Path | None = None  # The outputs of a call as timing makes it, if the second call was unlike the first.
    own_masks: bool = False
    counts: Mapping[str, int] = field(default_factory=dict)
    peak_device_memory: int = 0


class WrongOutputs(StageFailed):
    def __init__(self, message: str, checked: Checked, right: Call | None) -> None:
        super().__init__(message)
        self.checked, self.right = checked, right


class IdleOption(Skipped):
    """An option changes nothing, or the model lacks such a test. Head's code decides, so base must show it too."""


@dataclass(frozen=True, eq=False)
class Trial:
    benchmark: AnyBenchmark
    side: Side
    stage: Stage | None = None  # Where it ended, or the last that it passed.
    end: StageFailed | Skipped | None = None
    model: Fetched | None = None
    imported: Imported | None = None
    executable: Executable | None = None
    outputs: Outputs | None = None
    checked: Checked | None = None
    right: Call | None = None  # The call that it failed to match.
    metrics: Mapping[tuple[str, str], Metric] = field(default_factory=dict)  # By name and metric. "" is its own name.
    facts: Mapping[str, str] = field(default_factory=dict)
    inspection: object = None  # What its engine's inspector knows of it.

    @property
    def ok(self) -> bool:
        return self.end is None

    @property
    def failure(self) -> StageFailed | None:
        return self.end if isinstance(self.end, StageFailed) else None

    @property
    def has_an_idle_option(self) -> bool:
        return isinstance(self.end, IdleOption)

    def builder(self, program: Program | None = None) -> StepBuilder:
        """For steps that read the program."""
        needs = program.needs if program else Needs()
        return StepBuilder(self.benchmark, self.side, needs, self.model.files if self.model else None)

    def metrics_of(self, name: str) -> dict[str, Metric]:
        return {metric: value for (own, metric), value in self.metrics.items() if own == name}

    def outcome(self) -> Outcome:
        options = self.benchmark.options
        outcome = Outcome(
            status="passed",
            stage=self.stage,
            checked=self.checked,
            metrics=self.metrics_of(""),
            xfail=options.xfail or None,
            golden=None if options.golden == Golden() else options.golden,
            tolerance=options.tolerance,
            options=self.benchmark.written(),
            files=self.model.digests if self.model else {},
            facts=dict(self.facts),
            counts=dict(self.outputs.counts) if self.outputs else {},
        )
        if isinstance(self.end, Skipped):
            skip = {"status": "skipped", "message": str(self.end), "machine_fault": self.end.by_runner}
            return outcome.model_copy(update=skip)
        if failure := self.failure:
            found = {"message": str(failure)[:_MESSAGE_LENGTH], "machine_fault": failure.machine_fault}
            evidence = {"log": failure.log or None, "commands": list(failure.commands)}
            return outcome.model_copy(update={"status": "failed", **found, **evidence})
        return outcome
