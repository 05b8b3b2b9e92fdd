"""Planning inside Actions: from the event and the live pull request to a plan, its outputs and its summary."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from abreast.github import actions, code, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import Run
from abreast.pipeline import bundle
from abreast.pipeline.subject import find_subject
from abreast.plan import reuse
from abreast.plan.planner import make_plan
from abreast.report.escape import markdown
from abreast.schema.config import CONFIG_NAME, Config, Container
from abreast.schema.errors import InputError
from abreast.schema.files import decode, parse_json, parse_toml
from abreast.schema.plan import JobResult, Origin, Plan
from abreast.schema.records import parse

NEEDS_VARIABLE = "ABREAST_NEEDS"

_AFRESH = ("synchronize", "reopened")
_SETUP_MINUTES = 30  # What a matrix job gets for checking out, installing and uploading.
_MAX_SUMMARY_NOTES = 1000


@dataclass
class _Past:
    """What earlier runs did on the same commit."""

    origin: Origin | None = None
    runs: list[int] = field(default_factory=list)
    stored: set[str] = field(default_factory=set)


def plan_run(client: Client, trigger: Trigger, resumed: Plan | None = None) -> Plan:
    """A mistake gives a plan with an `error`. `resumed` is this run's plan from an earlier attempt."""
    run, event, needs = runs.run(client, trigger.run), trigger.event, _read_needs()
    if resumed and resumed.origin:
        past = _past_of(client, resumed.origin)
    elif event.pull_request and event.action not in _AFRESH and trigger.attempt == 1:
        past = _past_of(client, _previous_origin(client, run, trigger))
    elif needs and trigger.attempt > 1:
        past = _past_of_own_jobs(client, trigger)
    else:
        past = _Past()
    pull = event.pull_request
    origin = Origin(
        event=trigger.name,
        run=run.id,
        attempt=trigger.attempt,
        started=run.run_started_at,
        checkout=past.origin.checkout if past.origin else None,
        pull_request=pull.number if pull else None,
        base_branch=pull.base.ref if pull else None,
        earlier_runs=[number for number in past.runs if number != run.id],
        job_results=past.origin.job_results if past.origin else {},
    )
    failed = Plan(head=pull.head.sha if pull else trigger.commit)
    try:
        subject = find_subject(client, trigger, origin.checkout)
        request, number = subject.request, subject.pull.number if subject.pull else None
        origin = origin.model_copy(
            update={"checkout": subject.checkout, "pull_request": number, "cache_scope": subject.cache_scope}
        )
        base, complaint = _base_config(client, request.base)
        failed = Plan(head=request.head, base=request.base, gate=(base or Config()).gate)
        config = config_at(client, subject.checkout)
        if config is None:
            raise InputError(f"{CONFIG_NAME}: there is no such file. Run `abreast init` at the root, and commit.")
        plan = make_plan(config, request, base)
    except InputError as error:
        origin = origin.model_copy(update={"job_results": {**origin.job_results, **reuse.ran(needs)}})
        return failed.model_copy(update={"origin": origin, "error": str(error)})
    plan = plan.model_copy(update={"notes": [*complaint, *plan.notes], "warnings": [*complaint, *plan.warnings]})
    return reuse.fit(plan, origin, config, needs, past.stored)


def announce(plan: Plan) -> None:
    """Write the step's outputs and the job's summary."""
    actions.write_outputs(outputs(plan))
    lines = [f"**Planning failed.** {markdown(plan.error, in_table=False)}"] if plan.error else []
    lines += [f"- {markdown(note[:500], in_table=False)}" for note in plan.notes[:_MAX_SUMMARY_NOTES]]
    actions.write_summary("\n".join(["## Plan", "", *lines]))
    for warning in plan.warnings:
        actions.annotate("warning", warning)
    if plan.error:
        actions.annotate("error", plan.error)


def outputs(plan: Plan) -> dict[str, object]:
    """Only commits, numbers and what the config says. Nothing from a description is among them."""
    assert plan.origin
    include = [
        leg.model_dump(mode="json", exclude={"models"})
        | {"key": reuse.leg_key(leg, plan.head, plan.origin), "job-minutes": leg.timeout_minutes + _SETUP_MINUTES}
        | {"container": container_of(leg.container)}
        for leg in plan.matrix.include
    ]
    return {
        "jobs": plan.origin.starts,
        "benchmarks": plan.benchmarks,
        "head": plan.origin.checkout or "",
        "base": plan.base or "",
        "matrix": {"include": include},
        "legs": len(include),
        "watch": bool(include) and len(plan.legs) > 1,
        "cache-scope": plan.origin.cache_scope or "",
    }


def container_of(container: Container | None) -> dict[str, object] | None:
    """As Actions takes it. It shares the host's locks, so that no other job times things on its cores or device."""
    if container is None:
        return None
    from abreast.run.locks import FOLDER

    return container.model_dump(exclude_defaults=True) | {"volumes": [f"{FOLDER}:{FOLDER}"]}


def config_at(client: Client, commit: str) -> Config | None:
    content = code.file_at(client, commit, CONFIG_NAME)
    return (
        None if content is None else parse(Config, parse_toml(decode(content, CONFIG_NAME), CONFIG_NAME), CONFIG_NAME)
    )


def _base_config(client: Client, commit: str | None) -> tuple[Config | None, list[str]]:
    try:
        return config_at(client, commit) if commit else None, []
    except InputError as error:  # The pull request may be the one that mends it, but does not get to set the policy.
        return Config(), [f"Base's config is not used, as it cannot be read. {error}"]


def _read_needs() -> Mapping[str, JobResult]:
    needs: Any = parse_json(os.environ.get(NEEDS_VARIABLE) or "{}", "The input needs")
    if isinstance(needs, dict) and all(
        isinstance(job, dict) and job.get("result") in get_args(JobResult) for job in needs.values()
    ):
        return {name: job["result"] for name, job in needs.items()}
    raise InputError("The input needs is not the needs context. Write `needs: ${{ toJSON(needs) }}`.")


def _previous_origin(client: Client, run: Run, trigger: Trigger) -> Origin | None:
    """Of this workflow's last plan for the same pull request, head and base branch."""
    pull = trigger.event.pull_request
    assert pull
    source = (run.event, run.head_repository, run.head_branch)
    for other in runs.runs_on(client, run.workflow_id, run.head_sha):
        if other.id == run.id or (other.event, other.head_repository, other.head_branch) != source:
            continue
        artifacts = bundle.current(runs.artifacts(client, other.id))
        if artifact := artifacts.get(bundle.PLAN) or artifacts.get(bundle.JOBS):
            try:
                origin = bundle.fetch_plan(client, artifact).origin
            except InputError as error:
                actions.annotate("warning", f"Nothing is reused. {error}")
                return None
            if origin and origin.pull_request == pull.number:
                return origin if origin.base_branch == pull.base.ref else None
    return None


def _past_of_own_jobs(client: Client, trigger: Trigger) -> _Past:
    """Re-running a failed job does not repeat the plan that started it, so what that plan built on still stands."""
    artifact = bundle.current(runs.artifacts(client, trigger.run)).get(bundle.JOBS)
    origin = bundle.fetch_plan(client, artifact).origin if artifact else None
    if origin is None:
        return _Past()
    earlier = {name: result for name, result in origin.job_results.items() if name not in origin.starts}
    return _past_of(client, origin.model_copy(update={"job_results": earlier}), own_run=False)


def _past_of(client: Client, origin: Origin | None, own_run: bool = True) -> _Past:
    past = _Past(origin)
    for number in [origin.run] * own_run + origin.earlier_runs if origin else []:
        artifacts = runs.artifacts(client, number)
        # A run that only judged again is dropped, so that the list does not grow with every label.
        if any(not each.name.startswith((bundle.PLAN, bundle.JOBS, bundle.REPORT)) for each in artifacts):
            past.runs.append(number)
            past.stored.update(bundle.stored_results(bundle.current(artifacts)))
    return past
