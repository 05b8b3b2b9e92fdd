"""`results.json`: what one matrix job saw, with every raw sample and what produced it. It holds no verdict."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, FailFast, model_validator

from abreast.schema.explanations import Explanation
from abreast.schema.files import read_json
from abreast.schema.records import MAX_DEPTH, MAX_ROWS, Ids, Mode, Record, Rows, Stage, no_deeper_than, parse
from abreast.schema.settings.expectations import Check, Golden, Tolerance, Xfail
from abreast.schema.units import Better

OTHER_PROCESSES = "other processes on the gpu"
"""The name of a fact that the comment tells of."""


class Machine(Record):
    cpu: str = ""
    cores: int = 0
    memory: int = 0
    system: str = ""
    device: str = ""  # The accelerator's name, if one was used.
    driver: str = ""  # The version of its driver.

    @property
    def hardware(self) -> str:
        """Timings are comparable only where this is the same."""
        return " + ".join(filter(None, [self.cpu and f"{self.cpu} ({self.cores} cores)", self.device]))


class SideFacts(Record):
    commit: str | None = None
    origin: Literal["checkout", "history", "file"] = "checkout"
    environment: str = ""
    packages: dict[str, str] = {}
    engine_packages: list[str] = []  # Those of `packages` that the engine consists of.
    error: str | None = None  # Why nothing could run on this side.


class Batches(Record):
    """The raw timings of one process: for each batch, its calls and their nanoseconds."""

    calls: list[int]
    wall: list[int]
    queued: list[int]  # The part of `wall` for which other programs held the core.

    @property
    def net(self) -> list[int]:
        return [wall - queued for wall, queued in zip(self.wall, self.queued, strict=True)]


class Metric(Record):
    """One quantity on one side.

    - `exact`: one sample, and no noise.
    - `paired`: one sample for each process. Base's i-th ran in alternation with head's i-th.
    - `unpaired`: samples, or a lone figure, taken apart from the other side's, as other tools do.
    - `series`: only on a base from history. One figure for each recent run, the nearest ancestor's last.
    """

    unit: str
    samples: Annotated[list[float], FailFast()]
    kind: Literal["exact", "paired", "unpaired", "series"]
    better: Better = "lower"
    min_effect: float | None = None  # If unset, the default for the metric.
    risk: float | None = None  # The part of the report's false-alarm rate that the measurement was sized for.
    follows: str | None = None  # The metric that this one restates, as throughput restates latency.
    identical: bool = False  # Both sides' figure comes from the same bytes. Samples may be absent.
    stddev: float | None = None  # With a lone figure: the spread that its tool stated.
    count: int | None = None  # With a lone figure: how many samples it is the mean of, if its tool said.
    batches: list[Batches] = []
    percentiles: dict[str, float] = {}  # Of one call's time: p50, p90 and p99, where there were enough calls.
    reasons: list[str] = []  # For a count of graph breaks or the like: where each is, and why.


class TokenAgreement(Record):
    """How many of a language model's most likely tokens are the right ones, when each step is fed the right ones."""

    agreeing: int
    total: int
    first_difference: int | None = None  # The step, from 0.


class Checked(Record):
    against: Check
    compared: int = 0  # How many outputs were really compared.
    largest_error: float | None = None
    changed: str | None = None  # How the outputs differ from base's, where the model's own definition explains it.
    differs: str | None = None  # The same where it does not. The outcome fails unless `accept-change` covers it.
    uncompared: str | None = None  # Why base's outputs, which the check needs, could not be had.
    notes: list[str] = []
    tokens: TokenAgreement | None = None


class Outcome(Record):
    """What became of one benchmark on one side."""

    status: Literal["passed", "failed", "skipped"]
    stage: Stage | None = None  # Where it failed, or the last that it passed.
    message: str | None = None
    machine_fault: bool = False  # The runner could not do the work, so nothing is known of the model.
    log: str | None = None  # The end of the worker's log, on a failure.
    commands: list[str] = []  # Shell lines that repeat the failed stage without abreast.
    checked: Checked | None = None
    metrics: dict[str, Metric] = {}
    xfail: Xfail | None = None
    golden: Golden | None = None
    tolerance: Tolerance | None = None
    commit: str | None = None  # Only on a base from history: the commit of these figures.
    options: Annotated[dict[str, Any], no_deeper_than(MAX_DEPTH + 1)] = {}  # As layered, `args` among them.
    files: dict[str, str] = {}  # The model's files → SHA-256.
    facts: dict[str, str] = {}  # Proof that options took effect, flags as run, and whose packages did what.
    counts: dict[str, int] = {}  # Exact figures that decide no verdict.

    @property
    def is_compile_only(self) -> bool:
        return self.options.get("compile-only") is True


class KernelFinding(Record):
    """What became of one replacement kernel on head."""

    name: str
    operator: str
    status: Literal["passed", "failed", "untested"]
    message: str | None = None
    speedup: float | None = None  # Aten's time ÷ the kernel's.
    models: list[str] = []
    fails_on_base: bool = False


class BenchmarkResult(Record):
    """A side that lacks the benchmark, or was not prepared, has no outcome."""

    id: str
    model: str
    case: str = "default"
    target: str
    variant: dict[str, str] = {}
    base: Outcome | None = None
    head: Outcome | None = None
    incomparable: str | None = None  # Why the sides' figures cannot be compared.
    explanation: Explanation | None = None


class Manifest(Record):
    """What a job owes. It is written before any work, and the gate holds the results to it."""

    target: str
    mode: Mode
    shard: str
    models: list[str] = []  # The globs that narrowed it.
    head: str | None = None
    base: str | None = None
    on_head: Ids  # All that the target selects, in every shard.
    on_base: Ids = []  # The same on base, each under its newest name.
    own: Ids  # This shard's part of `on_head`.
    timed: Ids = []  # The part of `own` that must be timed.
    unmatched: list[str] = []  # The globs of the target's `models` that select nothing.
    loosened: dict[str, list[str]] = {}  # By id: what head's files expect less than base's.


class Tally(Record):
    """How much a results file holds. A job writes it last, so one that was cut short has none."""

    outcomes: int
    metrics: int
    samples: int
    kernels: int


class Results(Record):
    format: Literal[1, 2] = 1  # Format 1, and another tool's file, has no manifest and no tally.
    tool: str  # What wrote this, such as "abreast 0.1.0" or "hyperfine".
    target: str
    mode: Mode = "measure"
    shard: str = "1/1"
    required: bool = True
    started: AwareDatetime | None = None
    manifest: Manifest | None = None
    machine: Machine = Machine()
    head: SideFacts = SideFacts()
    base: SideFacts | None = None
    pending: Ids = []  # Benchmarks that had not finished when this was written.
    notes: list[str] = []
    kernels: Rows[KernelFinding] = []
    benchmarks: Rows[BenchmarkResult]
    tally: Tally | None = None

    @model_validator(mode="after")
    def _within_the_rows(self) -> Self:
        named = {*self.pending, *(result.id for result in self.benchmarks)}
        if self.manifest:
            named.update(self.manifest.own, self.manifest.on_base)
        if len(named) > MAX_ROWS:
            raise ValueError(f"it names {len(named)} benchmarks, over the limit of {MAX_ROWS}. Split the file.")
        return self


def tally_of(results: Results) -> Tally:
    outcomes = [outcome for result in results.benchmarks for outcome in (result.base, result.head) if outcome]
    metrics = [metric for outcome in outcomes for metric in outcome.metrics.values()]
    samples = sum(len(metric.samples) for metric in metrics)
    return Tally(outcomes=len(outcomes), metrics=len(metrics), samples=samples, kernels=len(results.kernels))


def sealed(results: Results) -> Results:
    """The results, marked as all that their job had to say."""
    return results.model_copy(update={"tally": tally_of(results)})


def read_results(path: Path) -> Results:
    return parse(Results, read_json(path), path)
