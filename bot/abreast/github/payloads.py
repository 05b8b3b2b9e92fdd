"""The parts of GitHub's events and API responses that abreast reads."""

from typing import Any, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from abreast.schema.errors import MachineError

ACTIONS_BOT = "github-actions[bot]"


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def of(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, [cls.__name__, *first["loc"]]))
            raise MachineError(f"GitHub sent what abreast cannot read. {place}: {first['msg']}.") from None


class User(Payload):
    login: str
    type: str = "User"


class Repo(Payload):
    full_name: str
    default_branch: str = "main"


class Label(Payload):
    name: str


class BranchTip(Payload):
    ref: str
    sha: str
    repo: Repo | None = None  # None once a fork is deleted.


class PullRequest(Payload):
    number: int
    state: str = "open"
    title: str = ""
    body: str | None = None
    labels: list[Label] = []
    user: User | None = None
    head: BranchTip
    base: BranchTip
    merge_commit_sha: str | None = None
    changed_files: int = 0

    @property
    def from_fork(self) -> bool:
        if self.head.repo is None or self.base.repo is None:
            return True
        return self.head.repo.full_name != self.base.repo.full_name


class CommitParent(Payload):
    sha: str


class RemoteCommit(Payload):
    sha: str
    parents: list[CommitParent]

    @property
    def first_parent(self) -> str | None:
        return self.parents[0].sha if self.parents else None


class ChangedFile(Payload):
    filename: str
    previous_filename: str | None = None


class Comment(Payload):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str
    created_at: AwareDatetime | None = None

    @property
    def is_by_actions(self) -> bool:
        return self.user is not None and self.user.login == ACTIONS_BOT


class EventIssue(Payload):
    """An issue or a pull request that has been commented on."""

    number: int
    body: str | None = None
    user: User | None = None
    labels: list[Label] = []
    pull_request: dict[str, Any] | None = None


class WorkflowRun(Payload):
    id: int
    workflow_id: int
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: Repo | None = None
    run_started_at: AwareDatetime  # Of its latest attempt.
    created_at: AwareDatetime | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str

    @property
    def has_ended(self) -> bool:
        """One that waits for approval has not begun. Running it again would approve it."""
        return self.status == "completed" and self.conclusion != "action_required"


class WorkflowJob(Payload):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    runner_name: str | None = None

    @property
    def own_name(self) -> str:
        """Without the prefix that GitHub adds for the job that called the workflow."""
        return self.name.rpartition(" / ")[2]


class WorkflowArtifact(Payload):
    id: int
    name: str
    size_in_bytes: int
    expired: bool = False


class MergeGroup(Payload):
    base_sha: str


class Event(Payload):
    """The file that GITHUB_EVENT_PATH names."""

    action: str | None = None
    sender: User | None = None
    label: Label | None = None  # The one that was added or removed.
    repository: Repo | None = None
    pull_request: PullRequest | None = None
    issue: EventIssue | None = None
    comment: Comment | None = None
    merge_group: MergeGroup | None = None
    workflow_run: WorkflowRun | None = None
    before: str | None = None
    forced: bool = False
    inputs: dict[str, Any] | None = None
