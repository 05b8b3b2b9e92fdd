"""`plan.json`: what runs for one event, where, and why."""

from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from abreast.schema.files import read_json
from abreast.schema.gate import GatePolicy
from abreast.schema.plugins import Extra
from abreast.schema.records import Mode, Record, SideName, parse
from abreast.schema.settings.config import QUEUE_TIMEOUT, Container

TRUSTED_EVENTS = ("push", "schedule")
"""They run merged code alone. Any other may run a pull request's, whichever commit GitHub lists it under."""

# As in the `needs` context of Actions. A job that no gate covers is only known to have `started`.
JobResult = Literal["success", "failure", "cancelled", "skipped", "started"]


class Leg(Record):
    """One matrix job. Its results are the file with the same target, mode and shard."""

    id: str
    target: str
    runs_on: list[str]
    mode: Mode
    shard: str = "1/1"
    models: list[str] = []  # Globs that narrow the target's models.
    required: bool = True
    container: Container | None = None
    timeout_minutes: int = 120
    extras: list[Extra] = []
    history: bool = False  # Its base comes from history, so its checkout needs the ancestors and the data branch.
    repeats: str | None = None  # The id of the leg that this is a further attempt at.
    explains: bool = False  # It explains every row, and not only the findings.


class Matrix(Record):
    include: list[Leg] = []


class Launch(Record):
    """A matrix job that some run has started on a pull request's head."""

    run: int
    key: str
    target: str
    mode: Mode
    models: list[str] = []


class Approval(Record):
    """A maintainer's label on the pull request of an author without write access, with what it covers."""

    label: str
    by: str
    head: str
    globs: list[str] = []
    reductions: list[str] = []


class Command(Record):
    """What a comment by someone with write access asks of one head of a pull request."""

    comment: int
    by: str
    head: str
    verb: Literal["run", "rerun", "accept", "explain"]
    targets: list[str] = []
    globs: list[str] = []
    reason: str = ""


class StoredWheels(Record):
    """The artifact with one side's wheels. With no `id`, the note says why there is none."""

    id: int | None = None
    name: str = ""
    note: str | None = None


class Origin(Record):
    """The workflow run that a plan was made in."""

    event: str
    run: int
    attempt: int
    started: AwareDatetime
    checkout: str | None = None  # The commit to run as head: on a pull request, the merge commit.
    pull_request: int | None = None
    base_branch: str | None = None
    cache_scope: str | None = None  # Unset only for trusted code.
    earlier_runs: list[int] = []  # The runs whose artifacts stand for this one's, newest first.
    starts: list[str] = []  # The plan's jobs that this run starts. The others have run on this commit before.
    job_results: dict[str, JobResult] = {}  # Of the repository's own jobs on this commit, in any of those runs.
    launches: list[Launch] = []  # Oldest first. Their findings stand even if the request is withdrawn.
    standing_jobs: list[str] = []  # The repository's own jobs that have failed on this head. They stand likewise.
    continues: bool = False  # A command has started this attempt, so the results of earlier ones hold.
    from_fork: bool = False
    wheels_run: int | None = None  # The run whose wheels head is to have.


class Plan(Record):
    format: Literal[1, 2] = 2
    jobs: list[str] = []
    benchmarks: list[str] = []
    matrix: Matrix = Matrix()
    reused: list[Leg] = []  # Legs whose results an earlier run already has.
    blocked: list[Leg] = []  # Legs that do not start, because a job that they need did not succeed.
    absent: dict[str, str] = {}  # A leg's id → why it has no results, where that is known.
    failed_jobs: dict[str, JobResult] = {}  # The repository's own planned jobs that did not succeed.
    accepted: list[str] = []  # Globs of the regressions that are intended.
    accepted_changes: list[str] = []  # Globs of what may go, or may lack a base.
    author: str | None = None
    author_can_write: bool = True
    approvals: list[Approval] = []  # Those that are in force.
    commands: list[Command] = []  # Likewise, oldest first.
    reductions: list[str] = []  # What the repository asks for, and this plan leaves out.
    reduced_by: list[str] = []  # The directives that ask for less.
    removed_targets: list[str] = []  # Base's required targets that head lacks, and that no alias renames.
    gate: GatePolicy = GatePolicy()
    queue_timeout: float = QUEUE_TIMEOUT
    wheels: dict[str, dict[SideName, StoredWheels]] = {}  # By target.
    aliases: dict[str, str] = {}
    dashboard_url: str | None = None
    head: str | None = None
    base: str | None = None
    origin: Origin | None = None
    notes: list[str] = []
    warnings: list[str] = []  # The notes that the comment shows too.
    error: str | None = None  # Why planning failed.

    @property
    def legs(self) -> list[Leg]:
        """Every leg whose results the report needs."""
        return [*self.matrix.include, *self.reused, *self.blocked]

    @property
    def checkout(self) -> str | None:
        """The commit that the results must be of."""
        if self.origin and self.origin.checkout:
            return self.origin.checkout
        return self.head

    @property
    def is_advisory(self) -> bool:
        """GitHub does not count the checks of a dispatched run for a pull request."""
        return self.origin is not None and self.origin.event == "workflow_dispatch"

    def approval(self, label: str) -> Approval | None:
        return next((approval for approval in self.approvals if approval.label == label), None)


def read_plan(path: Path) -> Plan:
    return parse(Plan, read_json(path), path)
