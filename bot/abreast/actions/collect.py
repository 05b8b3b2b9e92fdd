"""Gathering a run's results from its artifacts: all of them for the gate, or those that have come so far."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from abreast.actions import bundle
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
from abreast.schema.plan import Plan
from abreast.schema.results import Results

PATIENCE_SECONDS = 60 * 60
DEADLINE_SECONDS = 330 * 60  # A hosted job may last six hours.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 10.0, 180.0
_FATES = {"cancelled": "its job was cancelled", "timed_out": "its job ran out of time", "failure": "its job failed"}
_LATE = 'it was asked for after this run began. The next run starts it, as does "Re-run all jobs"'

_Fetch = Callable[[WorkflowArtifact], Results]


def collect(client: Client, trigger: Trigger) -> Bundle:
    return _gather(client, _live_plan(client, trigger), partial(bundle.fetch_results, client), waiting=False)


def save(collected: Bundle, folder: Path) -> None:
    """With the table of operators beside it, if kernels were tested."""
    collected.write(folder)
    if any(results.kernels for results in collected.results):
        from abreast.compare.judge import judge
        from abreast.report.render import render

        write_atomic(folder / "kernels.csv", render(judge(collected.results, collected.plan), "kernels"))


def watch(client: Client, trigger: Trigger, show: Callable[[Bundle], object]) -> Bundle | None:
    """Show the results as they come, until the gate takes over. If waiting has no point, return what there is."""
    plan, fetch = _stored_plan(client, trigger), cache(partial(bundle.fetch_results, client))
    pause, waited, idle, shown = _FIRST_PAUSE_SECONDS, 0.0, 0.0, 0
    while plan:
        jobs = runs.jobs(client, trigger.run)
        states = [jobs[leg.id].status for leg in plan.matrix.include if leg.id in jobs]
        if all(state == "completed" for state in states):
            break
        finished = states.count("completed") + len(plan.reused)
        if "in_progress" in states or finished > shown:
            idle = 0
        hopeless = idle >= PATIENCE_SECONDS or waited >= DEADLINE_SECONDS
        if finished > shown or hopeless:
            so_far, shown = _gather(client, plan, fetch, waiting=True), finished
            if hopeless:
                return so_far
            show(so_far)
        client.sleep(pause)
        waited, idle, pause = waited + pause, idle + pause, min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
    return None


def _live_plan(client: Client, trigger: Trigger) -> Plan:
    """A label's own run waits for this one, so a pass on the old request would allow a merge before that starts."""
    stored = _stored_plan(client, trigger)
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
    waivers = plan.accepted, plan.accepted_changes, plan.approvals, plan.author_can_write
    return plan.jobs, _keys(plan), plan.reductions, waivers, plan.error


def _keys(plan: Plan) -> dict[str, str]:
    """The legs' ids, by the keys of their artifacts."""
    return {leg_key(leg, plan): leg.id for leg in plan.legs}


def _stored_plan(client: Client, trigger: Trigger) -> Plan | None:
    artifact = bundle.current(runs.artifacts(client, trigger.run)).get(bundle.PLAN)
    if artifact is None:
        return None
    return bundle.fetch_plan(client, artifact)


def _gather(client: Client, plan: Plan, fetch: _Fetch, waiting: bool) -> Bundle:
    origin = plan.origin
    assert origin
    stored: dict[str, tuple[WorkflowArtifact, WorkflowJob | None]] = {}
    numbers = [origin.run, *origin.earlier_runs] if plan.legs else []
    keys = _keys(plan)
    # Jobs are read first: one that has ended by then has uploaded all that it will.
    jobs = {number: runs.jobs(client, number) for number in numbers}
    for number in numbers:
        for key, each in bundle.stored_results(bundle.current(runs.artifacts(client, number))).items():
            if key in keys:
                stored.setdefault(keys[key], (each, jobs[number].get(keys[key])))
    results, absent = [], dict(plan.absent)
    for leg in plan.legs:
        artifact, job = stored.get(leg.id, (None, jobs[origin.run].get(leg.id)))
        if artifact is None:
            if waiting and job and job.status != "completed":
                absent.setdefault(leg.id, PENDING)
            else:
                absent.setdefault(leg.id, _fate(job))
            continue
        try:
            found = fetch(artifact)
        except InputError as error:
            absent[leg.id] = str(error)
        else:
            results.append(found)
            if job and job.conclusion in _FATES and not _shows_trouble(found):
                absent[leg.id] = f"{_fate(job)} after it sent these, so they may be incomplete"
    return Bundle(plan.model_copy(update={"absent": absent}), results)


def _shows_trouble(results: Results) -> bool:
    """A job that is killed between two of its phases leaves results with nothing failed and nothing pending."""
    from abreast.actions.leg import has_failures

    return bool(results.pending) or has_failures(results)


def _fate(job: WorkflowJob | None) -> str:
    if job is None:
        return "no job has sent them"
    return _FATES.get(job.conclusion or "", "its job uploaded none")
