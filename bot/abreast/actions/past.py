"""What earlier runs on the same commit planned and measured."""

from dataclasses import dataclass, field
from datetime import datetime

from abreast.actions import bundle
from abreast.github import actions, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import PullRequest, WorkflowRun
from abreast.schema.errors import InputError
from abreast.schema.plan import Origin, Plan

_AFRESH = ("synchronize", "reopened")


@dataclass(frozen=True)
class LastPlan:
    """The newest plan for a pull request's head. Each plan hands on the approvals and launches of the one before."""

    plan: Plan
    origin: Origin
    superseded: bool = False  # A newer one may be among those that cannot be read.


@dataclass
class Reusable:
    """The results that stand for this run's own, and the commits that they are of."""

    origin: Origin | None = None
    base: str | None = None
    runs: list[int] = field(default_factory=list)
    stored: set[str] = field(default_factory=set)


def last_plan(client: Client, run: WorkflowRun, attempt: int, pull: PullRequest) -> LastPlan | None:
    """Of the workflow that `run` belongs to. A first attempt has no past of its own."""
    newest: LastPlan | None = None
    superseded = False
    for other in runs.runs_on(client, run.workflow_id, pull.head.sha):
        if not is_of(other, pull) or (other.id == run.id and attempt == 1):
            continue
        # Running failed jobs again moves a run's start, but leaves its plan as old as it was.
        if newest and _age(newest.origin) >= (other.run_started_at, other.id):
            break
        try:
            plan = _plan_of(client, other.id)
        except InputError as error:
            actions.annotate("warning", f"Nothing is reused. {error}")
            superseded = True
            continue
        if not (plan and plan.origin and plan.origin.pull_request == pull.number):
            continue
        if newest is None or _age(plan.origin) > _age(newest.origin):
            newest = LastPlan(plan, plan.origin, superseded)
    return newest


def reusable(
    client: Client, trigger: Trigger, last: LastPlan | None, resumed: Plan | None, needs: bool, continues: bool
) -> Reusable:
    """`resumed` is this run's own plan, and `needs` says whether the gate covers the repository's own jobs.

    An attempt `continues` if a command has started it.
    """
    pull = trigger.event.pull_request
    if resumed and resumed.origin:
        return _results_of(client, resumed.origin, resumed.base)
    if pull and (continues or (trigger.event.action not in _AFRESH and trigger.attempt == 1)):
        if last and not last.superseded and last.origin.base_branch == pull.base.ref:
            return _results_of(client, last.origin, last.plan.base)
    elif needs and trigger.attempt > 1:
        return _behind_own_jobs(client, trigger)
    return Reusable()


def is_of(run: WorkflowRun, pull: PullRequest) -> bool:
    if run.event != "pull_request" or run.head_branch != pull.head.ref:
        return False
    if run.head_repository and pull.head.repo:
        return run.head_repository.full_name == pull.head.repo.full_name
    return run.head_repository is None and pull.head.repo is None


def _age(origin: Origin) -> tuple[datetime, int]:
    return origin.started, origin.run


def _plan_of(client: Client, run: int) -> Plan | None:
    artifacts = bundle.current(runs.artifacts(client, run))
    artifact = artifacts.get(bundle.PLAN) or artifacts.get(bundle.JOBS)
    if artifact is None:
        return None
    return bundle.fetch_plan(client, artifact)


def _behind_own_jobs(client: Client, trigger: Trigger) -> Reusable:
    """Re-running a failed job does not repeat the plan that started it, so what that plan built on still stands."""
    artifact = bundle.current(runs.artifacts(client, trigger.run)).get(bundle.JOBS)
    if artifact is None:
        return Reusable()
    plan = bundle.fetch_plan(client, artifact)
    if plan.origin is None:
        return Reusable()
    earlier = {name: result for name, result in plan.origin.job_results.items() if name not in plan.origin.starts}
    return _results_of(client, plan.origin.model_copy(update={"job_results": earlier}), plan.base, own_run=False)


def _results_of(client: Client, origin: Origin, base: str | None, own_run: bool = True) -> Reusable:
    found = Reusable(origin, base)
    numbers = list(origin.earlier_runs)
    if own_run:
        numbers.insert(0, origin.run)
    for number in numbers:
        artifacts = runs.artifacts(client, number)
        # A run that only judged again is dropped, so that the list does not grow with every label.
        if any(not each.name.startswith((bundle.PLAN, bundle.JOBS, bundle.REPORT)) for each in artifacts):
            found.runs.append(number)
            found.stored.update(bundle.stored_results(bundle.current(artifacts)))
    return found
