"""Gathering a run's results from its artifacts: all of them for the gate, or those that have come so far."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from abreast.actions import attempts, bundle
from abreast.actions.bundle import Bundle
from abreast.actions.dispatch import plan_run
from abreast.compare.shards import PENDING
from abreast.github import runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import WorkflowArtifact, WorkflowJob
from abreast.plan.reuse import leg_key
from abreast.schema.errors import InputError
from abreast.schema.files import write_atomic
from abreast.schema.plan import Leg, Plan
from abreast.schema.results import Results

_FATES = {"cancelled": "its job was cancelled", "timed_out": "its job ran out of time", "failure": "its job failed"}
_LATE = 'it was asked for after this run began. The next run starts it, as does "Re-run all jobs"'

_Fetch = Callable[[WorkflowArtifact], Results]


def collect(client: Client, trigger: Trigger) -> Bundle:
    return gather(client, _live_plan(client, trigger), partial(bundle.fetch_results, client), waiting=False)


def save(collected: Bundle, folder: Path) -> None:
    """With the table of operators beside it, if kernels were tested."""
    collected.write(folder)
    if any(results.kernels for results in collected.results):
        from abreast.compare.judge import judge
        from abreast.report.render import render

        write_atomic(folder / "kernels.csv", render(judge(collected.results, collected.plan), "kernels"))


def _live_plan(client: Client, trigger: Trigger) -> Plan:
    """A label's own run waits for this one, so a pass on the old request would allow a merge before that starts."""
    stored = stored_plan(client, trigger)
    if stored is None or stored.origin is None:  # The plan job broke.
        return plan_run(client, trigger)
    is_rerun = stored.origin.attempt != trigger.attempt  # Of the failed jobs alone.
    if not is_rerun and (stored.error or not trigger.event.pull_request):
        return stored
    live = plan_run(client, trigger, resumed=stored)
    if not is_rerun and _demands(live) == _demands(stored):
        return stored
    late = {leg.id: _LATE for leg in live.matrix.include if leg not in stored.legs}
    return live.model_copy(update={"absent": live.absent | late})


def _demands(plan: Plan) -> object:
    waivers = plan.accepted, plan.accepted_changes, plan.approvals, plan.commands, plan.author_can_write
    return plan.jobs, _keys(plan), plan.reductions, waivers, plan.error


def _keys(plan: Plan) -> dict[str, str]:
    """The legs' ids, by the keys of their artifacts."""
    return {leg_key(leg, plan): leg.id for leg in plan.legs}


def stored_plan(client: Client, trigger: Trigger) -> Plan | None:
    artifact = bundle.current(runs.artifacts(client, trigger.run)).get(bundle.PLAN)
    if artifact is None:
        return None
    return bundle.fetch_plan(client, artifact)


def gather(client: Client, plan: Plan, fetch: _Fetch, waiting: bool) -> Bundle:
    origin = plan.origin
    assert origin
    stored: dict[str, tuple[WorkflowArtifact, WorkflowJob | None]] = {}
    numbers = [origin.run, *origin.earlier_runs] if plan.legs else []
    keys = _keys(plan)
    # `/abreast run` can widen a leg, which then runs anew. What the narrower one found still counts.
    widened = {launch.key for launch in origin.launches} if plan.commands else set()
    replaced: dict[str, WorkflowArtifact] = {}
    # Jobs are read first: one that has ended by then has uploaded all that it will.
    jobs = {number: runs.jobs(client, number) for number in numbers}
    for number in numbers:
        for key, each in bundle.stored_results(bundle.current(runs.artifacts(client, number))).items():
            if key in keys:
                stored.setdefault(keys[key], (each, jobs[number].get(keys[key])))
            elif key in widened:
                replaced.setdefault(key, each)
    results, absent = {}, dict(plan.absent)
    for leg in plan.legs:
        artifact, job = stored.get(leg.id, (None, jobs[origin.run].get(leg.id)))
        if artifact is None:
            if waiting and job and job.status != "completed":
                absent.setdefault(leg.id, PENDING)
            else:
                absent.setdefault(leg.id, _why_absent(job, leg, plan))
            continue
        try:
            found = fetch(artifact)
        except InputError as error:
            absent[leg.id] = str(error)
        else:
            results[leg.id] = found
            if job and job.conclusion in _FATES and not _shows_trouble(found):
                absent[leg.id] = f"{_fate(job)} after it sent these, so they may be incomplete"
    earlier = []
    for artifact in replaced.values():
        with suppress(InputError):  # Its own run's gate has failed on that, and its work has been done again.
            earlier.append(fetch(artifact))
    return attempts.folded(plan.model_copy(update={"absent": absent}), results, earlier)


def _shows_trouble(results: Results) -> bool:
    """A job that is killed between two of its phases leaves results with nothing failed and nothing pending."""
    from abreast.actions.leg import has_failures

    return bool(results.pending) or has_failures(results)


def _why_absent(job: WorkflowJob | None, leg: Leg, plan: Plan) -> str:
    if job is None or job.conclusion != "cancelled" or job.runner_name:
        return _fate(job)
    return f"no runner took it ({', '.join(leg.runs_on)}). queue-timeout is {plan.queue_timeout:g} minutes"


def _fate(job: WorkflowJob | None) -> str:
    if job is None:
        return "no job has sent them"
    return _FATES.get(job.conclusion or "", "its job uploaded none")
