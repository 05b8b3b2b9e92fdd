"""A commit status beside the gate's check, so that an older pass does not stand while a newer run has yet to judge.

The check exists only once the matrix has ended. GitHub requires both a check and a status that have the same name.
"""

from abreast import terminal
from abreast.actions import recorded
from abreast.github import code, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import WorkflowJob
from abreast.schema.errors import InputError


def follow(client: Client, trigger: Trigger) -> None:
    """It goes by the runs as they are now, so the order in which their events come does not matter."""
    event = trigger.event.workflow_run
    if event is None:
        raise InputError(f"The workflow for the status was started by {trigger.name}. Call it on workflow_run.")
    pulls = code.pull_requests_of(client, event)
    has_started = [pull for pull in pulls if recorded.start_those_that_wait(client, event.workflow_id, pull)]
    found = [run for run in runs.runs_on(client, event.workflow_id, event.head_sha) if run.event == "pull_request"]
    gates = (_gate_of(runs.all_jobs(client, run.id, every_attempt=True)) for run in found)
    gate = next(filter(None, gates), None)
    if not pulls or gate is None:
        terminal.log("No status is needed: no open pull request has had a verdict on this commit.")
        return
    newest = next((run for run in found if not run.has_ended), found[0])
    if has_started or not newest.has_ended:
        state, text = "pending", "A newer run has yet to judge."
    elif (last := _gate_of(runs.all_jobs(client, newest.id))) is None:
        state, text = "error", "The newest run ended before its gate. Re-run it."
    elif last.conclusion == "success":
        state, text = "success", "The newest run has passed."
    else:
        state, text = "failure", "The newest run has not passed."
    runs.set_status(client, event.head_sha, gate.name, state, text, newest.html_url)
    terminal.log(f"{gate.name}: {text}")


def _gate_of(jobs: list[WorkflowJob]) -> WorkflowJob | None:
    return next((job for job in jobs if job.own_name == "gate" and job.conclusion != "skipped"), None)
