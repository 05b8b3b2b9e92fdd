"""Planning inside Actions: from the event and the live pull request to a plan, its outputs and its summary."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from abreast.actions import approvals, bundle, past, recorded, standing
from abreast.actions.past import LastPlan, Reusable
from abreast.actions.subject import Subject, find_subject
from abreast.github import actions, code, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import WorkflowRun
from abreast.plan import reuse
from abreast.plan.acceptance import approvals_in_force
from abreast.plan.planner import make_plan
from abreast.plan.request import PlanRequest, Standing
from abreast.report.escape import markdown
from abreast.schema.errors import InputError
from abreast.schema.files import decode, parse_json, parse_toml
from abreast.schema.plan import Approval, Command, JobResult, Origin, Plan
from abreast.schema.records import parse
from abreast.schema.settings.config import CONFIG_NAME, Config, Container, is_hosted

NEEDS_VARIABLE = "ABREAST_NEEDS"

_SETUP_MINUTES = 30  # What a matrix job gets for checking out, installing and uploading.
_MAX_SUMMARY_NOTES = 1000


def plan_run(client: Client, trigger: Trigger, resumed: Plan | None = None) -> Plan:
    """A mistake gives a plan with an `error`. `resumed` is the plan that this run has made already."""
    run, needs, pull = runs.run(client, trigger.run), _read_needs(), trigger.event.pull_request
    last = _last_plan(client, trigger, run, resumed)
    commands = _commands(client, trigger, last)
    is_news = last is not None and any(command not in last.plan.commands for command in commands)
    continues = is_news and trigger.attempt > 1 and resumed is None
    earlier = past.reusable(client, trigger, last, resumed, bool(needs), continues)
    origin = _origin(trigger, run, last, earlier, needs).model_copy(update={"continues": continues})
    carried = approvals.carried(last, trigger, is_first_sight=trigger.attempt == 1 and resumed is None)

    head = pull.head.sha if pull else trigger.commit
    failed = Plan(head=head, base=earlier.base, approvals=carried, commands=commands)
    try:
        subject = find_subject(client, trigger, origin.checkout, earlier.base)
        origin = _about(origin, subject)
        request = replace(_approved(client, run, subject, carried), commands=commands)
        base, remarks = _base_config(client, request.base)
        failed = _unplanned(request, base)
        config = config_at(client, subject.checkout)
        if config is None:
            raise InputError(f"{CONFIG_NAME}: there is no such file. Run `abreast init` at the root, and commit.")
        if subject.wheels_run:
            config, source = _with_wheels_built(config), subject.wheels_run
            remarks.append(f"Head has the wheels of run {source.id}, which was on {source.head_sha[:7]}.")
        request = approvals.with_the_events(client, trigger, request, config, base)
        failed = _unplanned(request, base)
        plan, origin = _with_standing_findings(client, config, request, base, origin)
    except InputError as error:
        origin = origin.model_copy(update={"job_results": {**origin.job_results, **reuse.ran(needs)}})
        return failed.model_copy(update={"origin": origin, "error": str(error)})
    plan = plan.model_copy(update={"notes": [*remarks, *plan.notes], "warnings": [*remarks, *plan.warnings]})
    return reuse.fit(plan, origin, config, needs, earlier.stored)


def announce(plan: Plan) -> None:
    """Write the step's outputs and the job's summary."""
    actions.write_outputs(outputs(plan))
    lines = []
    if plan.error:
        lines.append(f"**Planning failed.** {markdown(plan.error, in_table=False)}")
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
        | {"key": reuse.leg_key(leg, plan), "job-minutes": leg.timeout_minutes + _SETUP_MINUTES}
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
        "watch": bool(include) and (len(plan.legs) > 1 or not is_hosted(plan.legs[0].runs_on)),
        "artifact": f"{bundle.CONTINUED if plan.origin.continues else bundle.PLAN}-{plan.origin.attempt}",
        "pull-request": plan.origin.pull_request or "",
        "trusted": plan.origin.checkout is not None and plan.origin.cache_scope is None,
        "secrets": not plan.origin.from_fork,
        "cache-scope": plan.origin.cache_scope or "",
    }


def container_of(container: Container | None) -> dict[str, object] | None:
    """As Actions takes it. It shares the host's locks, so that no other job times things on its cores or device.

    It also gets the runner's choice of a GPU, which Actions would not pass in.
    """
    if container is None:
        return None
    from abreast.gpus.choice import VISIBLE_DEVICES
    from abreast.timing.locks import FOLDER

    options = " ".join([*(f"--env {name}" for name in VISIBLE_DEVICES), container.options]).strip()
    return {"image": container.image, "options": options, "volumes": [f"{FOLDER}:{FOLDER}"]}


def config_at(client: Client, commit: str) -> Config | None:
    content = code.file_at(client, commit, CONFIG_NAME)
    if content is None:
        return None
    return parse(Config, parse_toml(decode(content, CONFIG_NAME), CONFIG_NAME), CONFIG_NAME)


def _base_config(client: Client, commit: str | None) -> tuple[Config | None, list[str]]:
    try:
        if not commit:
            return None, []
        return config_at(client, commit), []
    except InputError as error:  # The pull request may be the one that mends it, but does not get to set the policy.
        return Config(), [f"Base's config is not used, as it cannot be read. {error}"]


def _read_needs() -> Mapping[str, JobResult]:
    needs: Any = parse_json(os.environ.get(NEEDS_VARIABLE) or "{}", "The input needs")
    if isinstance(needs, dict) and all(
        isinstance(job, dict) and job.get("result") in get_args(JobResult) for job in needs.values()
    ):
        return {name: job["result"] for name, job in needs.items()}
    raise InputError("The input needs is not the needs context. Write `needs: ${{ toJSON(needs) }}`.")


def _last_plan(client: Client, trigger: Trigger, run: WorkflowRun, resumed: Plan | None) -> LastPlan | None:
    if trigger.event.pull_request is None:
        return None
    if resumed and resumed.origin and resumed.origin.attempt == trigger.attempt:
        return LastPlan(resumed, resumed.origin)
    return past.last_plan(client, run, trigger.attempt, trigger.event.pull_request)


def _commands(client: Client, trigger: Trigger, last: LastPlan | None) -> list[Command]:
    """An attempt that a plan has had stays, so that deleting its comment hides nothing that it found."""
    pull = trigger.event.pull_request
    if pull is None:
        return []
    found = {each.command.comment: each.command for each in recorded.on(client, pull.number, pull.head.sha)}
    for command in last.plan.commands if last else ():
        if command.verb in ("rerun", "explain") and command.head == pull.head.sha:
            found.setdefault(command.comment, command)
    return [found[number] for number in sorted(found)]


def _about(origin: Origin, subject: Subject) -> Origin:
    return origin.model_copy(
        update={
            "checkout": subject.checkout,
            "pull_request": subject.pull.number if subject.pull else None,
            "cache_scope": subject.cache_scope,
            "from_fork": subject.request.fork,
            "wheels_run": subject.wheels_run.id if subject.wheels_run else None,
        }
    )


def _with_wheels_built(config: Config) -> Config:
    """The jobs that a target with wheels needs are those that build them."""
    built = {name: target for name, target in config.targets.items() if target.wheels or config.wheels}
    if not built:
        raise InputError(f"The input wheels-run is given, but no target in {CONFIG_NAME} has `wheels`.")
    without_needs = {name: target.model_copy(update={"needs": []}) for name, target in built.items()}
    return config.model_copy(update={"targets": config.targets | without_needs})


def _origin(
    trigger: Trigger, run: WorkflowRun, last: LastPlan | None, earlier: Reusable, needs: Mapping[str, JobResult]
) -> Origin:
    pull = trigger.event.pull_request
    origin = Origin(
        event=trigger.name,
        run=run.id,
        attempt=trigger.attempt,
        started=run.run_started_at,
        pull_request=pull.number if pull else None,
        base_branch=pull.base.ref if pull else None,
        earlier_runs=[number for number in earlier.runs if number != run.id],
    )
    if earlier.origin:
        origin = origin.model_copy(
            update={"checkout": earlier.origin.checkout, "job_results": earlier.origin.job_results}
        )
    if last:
        origin = origin.model_copy(
            update={"launches": last.origin.launches, "standing_jobs": last.origin.standing_jobs}
        )
    failed = reuse.still_failed(origin.standing_jobs, {**origin.job_results, **reuse.ran(needs)})
    return origin.model_copy(update={"standing_jobs": failed})


def _approved(client: Client, run: WorkflowRun, subject: Subject, carried: list[Approval]) -> PlanRequest:
    """With the approvals of earlier runs. A dispatch has none of its own, so it reads the pull request's."""
    request = subject.request
    if request.event != "workflow_dispatch" or subject.pull is None or request.author_can_write:
        return replace(request, approvals=carried)
    last = past.last_plan(client, run, 1, subject.pull)
    if last is None or last.superseded:
        return request
    return approvals.vouched(client, request, last.plan.approvals)


def _unplanned(request: PlanRequest, base: Config | None) -> Plan:
    """What is known if planning fails. The next plan needs its approvals."""
    return Plan(
        head=request.head,
        base=request.base,
        gate=(base or Config()).gate,
        author=request.author,
        author_can_write=request.author_can_write,
        approvals=approvals_in_force(request),
        commands=list(request.commands),
    )


def _with_standing_findings(
    client: Client, config: Config, request: PlanRequest, base: Config | None, origin: Origin
) -> tuple[Plan, Origin]:
    plan = make_plan(config, request, base)
    review = standing.review(client, origin.launches, plan, config, base)
    if stands := [*review.standing, *map(Standing, origin.standing_jobs)]:
        plan = make_plan(config, replace(request, standing=stands), base)
    return plan, origin.model_copy(update={"launches": review.launches})
