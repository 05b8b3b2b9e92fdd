"""A file of the history: what one run measured at one commit."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, FiniteFloat

from abreast.schema.records import Record, Stage
from abreast.schema.results import Machine
from abreast.schema.settings.expectations import Xfail
from abreast.schema.units import Better

COMMIT_PATTERN = "[0-9a-f]{40}(?:[0-9a-f]{24})?"


class Figure(Record):
    """One metric of one benchmark. Raw samples stay in the results: years of them would outgrow a branch."""

    value: FiniteFloat
    unit: str
    count: int = 1  # How many samples it stands for.
    deviation: FiniteFloat | None = None  # Their standard deviation.
    change: Annotated[FiniteFloat, Field(gt=-1)] | None = None  # Head ÷ base − 1, where the two ran abreast.
    error: Annotated[FiniteFloat, Field(ge=0)] | None = None  # The standard error of log(1 + change).
    exact: bool = False
    better: Better = "lower"
    min_effect: FiniteFloat | None = None
    follows: str | None = None


class StoredFailure(Record):
    stage: Stage | None = None
    message: str = ""
    xfail: Xfail | None = None

    @property
    def expected(self) -> bool:
        return self.xfail is not None and self.stage in self.xfail.stages


class StoredBenchmark(Record):
    """What became of one benchmark."""

    model: str
    case: str = "default"
    variant: dict[str, str] = Field(default_factory=dict)  # Far cheaper than copying a default.
    inputs: str | None = None  # Their shapes, where the run knew them.
    figures: dict[str, Figure] = {}
    failure: StoredFailure | None = None
    cause: str | None = None  # Of its slowdown or its failure, if the run found one.


class StoredRun(Record):
    format: Literal[1, 2]  # Format 1 has no `cause`, `error`, `unrun` or `narrowed`.
    commit: Annotated[str, Field(pattern=f"^{COMMIT_PATTERN}$")]
    base: str | None = None  # The commit that ran abreast of it.
    target: str
    tool: str
    started: AwareDatetime | None = None
    machine: Machine = Machine()
    packages: dict[str, str] = {}
    benchmarks: dict[str, StoredBenchmark]
    error: str | None = None  # Why the commit could not be set up.
    unrun: list[str] | None = None  # What the target selects and this did not run, or only compiled, if it said.
    narrowed: bool = False  # It was asked for some models only, so it does not show that the others are gone.


class IssueClaim(Record):
    """What a finding's issue is about. It is kept in the issue's text, so that nothing is reported twice."""

    format: Literal[1] = 1
    kind: Literal["step", "drift"]
    good: str
    bad: str
    certain: bool = False  # Whether noise cannot have misplaced those commits.
    series: list[str]  # A short hash of each benchmark and metric.
