"""`abreast report --format json`: the verdicts on one run. Every other format is drawn from this."""

import math
from typing import Literal

from abreast.schema.explanations import Difference, Explanation
from abreast.schema.gate import Cause, Obligation
from abreast.schema.records import Mode, Record, Stage
from abreast.schema.results import KernelFinding, Machine, SideFacts, TokenAgreement
from abreast.schema.units import Better

Verdict = Literal[
    "regressed",
    "improved",
    "unchanged",
    "identical",
    "inconclusive",
    "incomparable",
    "invalid",
    "new",
    "missing",
    "passed",
    "failed",
    "xfailed",
    "xpassed",
    "skipped",
]
ShardState = Literal["complete", "pending", "missing", "unfinished", "duplicate", "failed", "mismatched"]
ReasonCause = Cause | Literal["maintainer"]
Rule = Literal["paired", "exact", "history", "short-history", "test", "threshold"]

Family = Literal["outputs", "latency", "compile", "memory", "other", "restated"]

OUTPUTS = "outputs"
FIRST_TOKEN, PER_TOKEN = "time-to-first-token", "time-per-token"
LATENCIES = ("latency", FIRST_TOKEN, PER_TOKEN)  # A language model has the last two in place of the first.
GRAPH_BREAKS = "graph-breaks"
COMPILE_METRICS = ("dispatch-count", "binary-size", "transient-memory", "compile-time", GRAPH_BREAKS, "recompiles")
TIMINGS: tuple[Family, ...] = ("latency", "other")  # What the headline counts. Other tools' figures are "other".

_FAMILIES: dict[str, Family] = {OUTPUTS: "outputs"}
_FAMILIES |= dict.fromkeys(LATENCIES, "latency")
_FAMILIES |= {"peak-memory": "memory", "peak-device-memory": "memory"}
_FAMILIES |= dict.fromkeys(COMPILE_METRICS, "compile")


def family(metric: str, follows: str | None) -> Family:
    return "restated" if follows else _FAMILIES.get(metric, "other")


def severity(change: float) -> float:
    """A change's size, on a scale on which a doubling and a halving are alike."""
    return abs(math.log1p(change)) if change > -1 else math.inf


class Spread(Record):
    """How one side's figures vary."""

    samples: int
    median: float | None = None
    stddev: float | None = None
    interval: tuple[float, float] | None = None  # 99% for this side's mean, in the row's unit.
    percentiles: dict[str, float] = {}  # Of one call's time: p50, p90 and p99, where there were enough calls.


class Row(Record):
    """One metric of one benchmark. The metric `outputs` says whether the benchmark works at all."""

    benchmark: str
    model: str
    case: str
    target: str
    variant: dict[str, str]
    metric: str
    verdict: Verdict
    unit: str = ""
    base: float | None = None
    head: float | None = None
    change: float | None = None
    interval: tuple[float, float] | None = None
    stage: Stage | None = None
    message: str | None = None
    accepted: bool = False
    required: bool = True
    causes: list[Cause] = []  # What the gate's policy may hold against this row.

    better: Better = "lower"
    rule: Rule | None = None
    min_effect: float | None = None
    doubt: Literal["suspect", "unbounded"] | None = None  # Why an inconclusive row does not pass.
    follows: str | None = None
    golden: float | None = None
    base_commit: str | None = None  # Only where the base comes from history.
    base_spread: Spread | None = None
    head_spread: Spread | None = None
    reasons: list[str] = []  # Head's, for a count of graph breaks or the like. Those that base lacks come first.
    differences: list[Difference] = []  # Between the sides. Only a benchmark's main finding has them.
    explanation: Explanation | None = None

    # Only on `outputs` rows.
    outputs: Literal["match", "changed", "not-compared", "not-run"] | None = None
    tokens: TokenAgreement | None = None
    base_problem: str | None = None  # Why base gives nothing to compare with.
    loosened: list[str] = []  # What head asks less of itself than base did.
    commands: list[str] = []
    log: str | None = None
    facts: dict[str, str] = {}
    counts: dict[str, tuple[int | None, int]] = {}  # Base's and head's.

    @property
    def is_worse(self) -> bool:
        return self.verdict == "regressed" or self.doubt == "suspect"

    @property
    def excess(self) -> float | None:
        """How far head is above its golden, as a fraction."""
        if self.head is None or not self.golden:
            return None
        return self.head / self.golden - 1


class Shard(Record):
    """One matrix job, and what came of it."""

    target: str
    mode: Mode
    shard: str
    state: ShardState
    message: str | None = None
    required: bool = True
    tool: str | None = None
    machine: Machine | None = None
    base: SideFacts | None = None
    head: SideFacts | None = None

    @property
    def name(self) -> str:
        details = [self.mode] * (self.mode != "measure") + [f"shard {self.shard}"] * (self.shard != "1/1")
        return f"{self.target} ({', '.join(details)})" if details else self.target


class KernelVerdict(KernelFinding):
    target: str
    required: bool = True
    causes: list[Cause] = []


class KernelScore(Record):
    passed: int
    tested: int
    pass_rate: float | None
    speedup: float | None  # The geometric mean over the kernels that passed.


class Reason(Record):
    """Why the gate does not pass."""

    cause: ReasonCause
    text: str


class Report(Record):
    format: Literal[1] = 1
    passed: bool
    advisory: bool = False  # It is of a dispatched run, which is no pull request's check.
    waiting: bool = False  # Only unfinished jobs, or the want of a maintainer's word, keep the gate from passing.
    reasons: list[Reason] = []
    needs_approval: bool = False  # The author has no write access, so an acceptance needs its label too.
    head: str | None = None
    base: str | None = None
    plan_error: str | None = None
    plan_notes: list[str] = []
    notes: list[str] = []
    failed_jobs: dict[str, str] = {}  # The repository's own jobs that did not succeed → what became of them.
    unmatched: list[str] = []  # Globs that were asked for and that select no benchmark.
    shards: list[Shard] = []
    kernel_score: KernelScore | None = None
    kernels: list[KernelVerdict] = []
    ledger: list[Obligation] = []  # Worst first.
    rows: list[Row] = []
