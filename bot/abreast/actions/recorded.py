"""The commands that stand on a pull request. Each is recorded in a hidden mark of abreast's reply."""

import re
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from abreast.actions.past import is_of
from abreast.github import code, comment, runs
from abreast.github.client import Client
from abreast.github.payloads import PullRequest, WorkflowRun
from abreast.schema.plan import Command

_MARK = re.compile(r"<!-- abreast-command (\{.*?\}) -->")


@dataclass(frozen=True)
class Recorded:
    command: Command
    at: datetime


def mark_of(command: Command) -> str:
    text = command.model_dump_json().replace(">", r"\u003e")  # So that nothing in it can end the mark.
    return f"<!-- abreast-command {text} -->"


def on(client: Client, number: int, head: str) -> list[Recorded]:
    """Those for this head, oldest first. Deleting a command's comment, or the reply, withdraws it."""
    comments = comment.all_on(client, number)
    authors = {each.id: each.user.login for each in comments if each.user}
    found: dict[int, Recorded] = {}
    for reply in comments:
        mark = _MARK.match(reply.body)
        if mark is None or not reply.is_by_actions or reply.created_at is None:
            continue
        try:
            command = Command.model_validate_json(mark[1])
        except ValidationError:  # Someone has edited it, which withdraws it too.
            continue
        if command.head == head and authors.get(command.comment) == command.by:
            found.setdefault(command.comment, Recorded(command, reply.created_at))
    # Another workflow may post a stranger's words under the same name as abreast's replies.
    strangers = {by for by in {each.command.by for each in found.values()} if not code.can_write(client, by)}
    return [each for each in found.values() if each.command.by not in strangers]


def newest_run(client: Client, workflow: int | str, pull: PullRequest) -> WorkflowRun | None:
    found = [run for run in runs.runs_on(client, workflow, pull.head.sha) if is_of(run, pull)]
    return max(found, key=lambda run: run.id, default=None)


def start(client: Client, run: WorkflowRun) -> bool:
    """Plan again inside the finished run, which keeps that run's commit and its token's rights.

    With the repository's own jobs there are two plans, and the first of them leads to all the rest.
    """
    plans = [job for job in runs.all_jobs(client, run.id) if job.own_name == "plan"]
    if not plans or not run.has_ended:
        return False
    runs.rerun_job(client, run, min(plans, key=lambda job: job.id))
    return True


def start_those_that_wait(client: Client, workflow: int, pull: PullRequest) -> bool:
    """A command that came during a run has had to wait for its end."""
    run = newest_run(client, workflow, pull)
    if run is None or not run.has_ended:
        return False
    has_waited = any(each.at >= run.run_started_at for each in on(client, pull.number, pull.head.sha))
    return has_waited and start(client, run)
