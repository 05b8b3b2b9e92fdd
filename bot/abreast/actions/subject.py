"""What an Actions event is about: which commits, which pull request, and how far its code is trusted."""

import re
from dataclasses import dataclass, replace

from abreast.github import code, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client, GitHubError
from abreast.github.payloads import PullRequest, WorkflowRun
from abreast.plan.request import PlanRequest
from abreast.schema.errors import InputError

_LOOKS_FOR_A_MERGE, _PAUSE_SECONDS = 4, 5
_WHY_NO_FORK = "A dispatched run can write to the default branch's Actions cache, so it runs no fork's code."


@dataclass(frozen=True)
class Subject:
    request: PlanRequest
    checkout: str  # The commit to run as head.
    pull: PullRequest | None = None
    cache_scope: str | None = None
    wheels_run: WorkflowRun | None = None


def find_subject(client: Client, trigger: Trigger, checkout: str | None = None, base: str | None = None) -> Subject:
    """`checkout` and `base` are the commits of the results that this run reuses on a pull request."""
    event, commit = trigger.event, trigger.commit
    if trigger.name == "pull_request" and event.pull_request:
        # A re-run replays the old event, so only its commits are taken from it.
        pull = code.pull_request(client, event.pull_request.number)
        head = event.pull_request.head.sha
        subject = _on_pull_request(client, pull, head, checkout or _merge_commit(client, pull, head, commit))
        changed, more = code.changed_by(client, pull)
        request = replace(subject.request, base=base or subject.request.base, changed=changed, changed_more=more)
        return replace(subject, request=request)
    if trigger.name == "merge_group" and event.merge_group:
        base = event.merge_group.base_sha
        changed, more = code.changed_between(client, base, commit)
        request = PlanRequest(event="merge_group", head=commit, base=base, changed=changed, changed_more=more)
        return Subject(request, commit, cache_scope="merge-queue")
    if trigger.name == "push":
        before = event.before
        if not before or not before.strip("0") or event.forced:  # A new branch, or one that was rewritten.
            before = code.commit(client, commit).first_parent
        return Subject(PlanRequest(event="push", head=commit, base=before), commit)
    if trigger.name == "schedule":
        return Subject(PlanRequest(event="schedule", head=commit), commit)
    if trigger.name == "workflow_dispatch":
        subject = _dispatched_on_pull_request(client, trigger) or _dispatched_on_refs(client, trigger)
        asked = {name: trigger.input(name).replace(",", " ").split() for name in ("targets", "models")}
        request = replace(subject.request, event="workflow_dispatch", targets=asked["targets"], models=asked["models"])
        return _with_wheels_of_a_run(client, trigger, replace(subject, request=request))
    raise InputError(
        f"abreast does not plan for the event {trigger.name}. "
        "Use pull_request, push, schedule, merge_group or workflow_dispatch."
    )


def described(client: Client, pull: PullRequest) -> PlanRequest:
    """What people have said on the pull request."""
    author = pull.user.login if pull.user else None
    return PlanRequest(
        body=pull.body or "",
        labels=[label.name for label in pull.labels],
        title=pull.title,
        branch=pull.head.ref,
        fork=pull.from_fork,
        author=author,
        author_can_write=author is not None and code.can_write(client, author),
    )


def _merge_commit(client: Client, pull: PullRequest, head: str, offered: str | None) -> str | None:
    """After a change of the base branch, GitHub goes on offering the merge into the old one for a while."""
    fork_point = code.merge_base(client, pull.base.ref, head)
    for look in range(_LOOKS_FOR_A_MERGE):
        parents = [parent.sha for parent in code.commit(client, offered).parents] if offered else []
        if parents[1:] != [head]:
            return None
        if code.is_ancestor(client, parents[0], pull.base.ref) and code.is_ancestor(client, fork_point, parents[0]):
            return offered
        client.sleep(_PAUSE_SECONDS * look)
        offered = code.pull_request(client, pull.number).merge_commit_sha
    return None


def _on_pull_request(client: Client, pull: PullRequest, head: str, merge_commit: str | None) -> Subject:
    merge = code.commit(client, merge_commit) if merge_commit else None
    if merge and [parent.sha for parent in merge.parents[1:]] == [head]:
        checkout, base = merge.sha, merge.parents[0].sha
    else:  # It conflicts with its base, or GitHub has not merged this head yet.
        checkout, base = head, code.merge_base(client, pull.base.ref, head)
    return Subject(replace(described(client, pull), head=head, base=base), checkout, pull, f"pr-{pull.number}")


def _dispatched_on_pull_request(client: Client, trigger: Trigger) -> Subject | None:
    if trigger.pull_request is None:
        if given := trigger.input("pull-request"):
            raise InputError(f'The input pull-request is "{given[:40]}". Give a number.')
        return None
    if trigger.input("base"):
        raise InputError("A pull request has a base of its own. Leave the input base empty.")
    pull = code.pull_request(client, trigger.pull_request)
    if pull.from_fork:
        raise InputError(f"{_WHY_NO_FORK} Comment `/abreast run TARGETS` on pull request {pull.number} instead.")
    if trigger.input("head").lower() != pull.head.sha:
        raise InputError(
            "With a pull request, the input head must be the full SHA of the commit that you have read, so that no "
            f"later push runs unseen. Pull request {pull.number} is now at {pull.head.sha}."
        )
    return _on_pull_request(
        client, pull, pull.head.sha, _merge_commit(client, pull, pull.head.sha, pull.merge_commit_sha)
    )


def _dispatched_on_refs(client: Client, trigger: Trigger) -> Subject:
    default_branch = trigger.event.repository.default_branch if trigger.event.repository else "HEAD"
    head = code.commit(client, trigger.input("head") or trigger.commit)
    fork_point = code.merge_base(client, default_branch, head.sha)
    merged = fork_point == head.sha
    if named := trigger.input("base"):
        base: str | None = code.commit(client, named).sha
    else:
        base = head.first_parent if merged else fork_point
    for ref, sha in ((trigger.input("head"), head.sha), (named, base)):
        if ref and sha and not _is_the_repositorys(client, ref, sha, [default_branch, trigger.commit]):
            raise InputError(f'{_WHY_NO_FORK} "{ref[:100]}" may be that. Name its branch, or dispatch from there.')
    # Only what has been merged may fill the cache that every run reads.
    scope = None
    if named or not merged:
        scope = f"dispatch-{head.sha[:12]}"
    return Subject(PlanRequest(head=head.sha, base=base), head.sha, cache_scope=scope)


def _is_the_repositorys(client: Client, ref: str, sha: str, tips: list[str]) -> bool:
    """GitHub finds a fork's commits in the repository too."""
    return any(code.is_ancestor(client, sha, tip) for tip in tips) or code.is_branch_or_tag(client, ref)


def _with_wheels_of_a_run(client: Client, trigger: Trigger, subject: Subject) -> Subject:
    given = trigger.input("wheels-run")
    if not given:
        return subject
    number = re.fullmatch(r"(?:.*/actions/runs/)?([0-9]{1,18})(?:[/?].*)?", given)
    try:
        run = runs.run(client, int(number[1])) if number else None
    except GitHubError as error:
        if error.status != 404:
            raise
        run = None
    if run is None:
        raise InputError(f'The input wheels-run is "{given[:100]}", which is no run here. Give its id or address.')
    if run.head_repository is None or run.head_repository.full_name != client.repository:
        raise InputError(f"{_WHY_NO_FORK} Run {run.id} is a fork's.")
    return replace(subject, wheels_run=run, cache_scope=subject.cache_scope or f"wheels-{run.id}")
