"""Judging results, and telling the pull request."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from abreast import terminal
from abreast.actions import approvals, recorded
from abreast.actions.bundle import Bundle, fetch_bundle
from abreast.actions.dispatch import config_at
from abreast.actions.subject import described
from abreast.compare.judge import judge
from abreast.formats.read import read_any
from abreast.git import Repository
from abreast.github import actions, code, comment
from abreast.github.actions import Trigger
from abreast.github.client import Client, ForbiddenError, GitHubError
from abreast.github.comment import Stamp
from abreast.github.payloads import PullRequest
from abreast.plan.acceptance import acceptances
from abreast.plan.directives import Reading, read_directives
from abreast.report.render import Links, render
from abreast.schema.errors import InputError
from abreast.schema.gate import ACCEPTANCES
from abreast.schema.plan import Plan, read_plan
from abreast.schema.report import Report
from abreast.schema.settings.config import Config

FORK_WARNING = "This pull request comes from a fork, whose own code produced these results."


def read_bundle(paths: Sequence[Path], plan: Path | None) -> Bundle:
    """A folder stands for the JSON files in it."""
    files = []
    for path in paths:
        if path.is_dir():
            files += sorted(path.glob("*.json"))
        else:
            files.append(path)
    if not files and plan is None:
        raise InputError("There are no results to publish. Give a results file, or --plan to say which are missing.")
    due = read_plan(plan) if plan else Plan()
    return Bundle(due, [read_any(file) for file in files])


def publish(bundle: Bundle, number: int | None = None, *, final: bool = True, summary: bool = True) -> Report:
    """Write the job's summary, and then the comment if there is a pull request."""
    plan, origin = bundle.plan, bundle.plan.origin
    report, links = _judge(bundle, actions.run_url())
    if summary:
        actions.write_summary(render(report, "full", links))
    if final:
        for reason in report.reasons:
            actions.annotate("error", reason.text)

    trigger = pull = None
    # The plan has been within reach of the code under test, so under Actions only the event names the pull request.
    if actions.inside():
        trigger = Trigger.from_environment()
        pull = trigger.event.pull_request
        number = number or trigger.pull_request
    elif origin:
        number = number or origin.pull_request
    if not number:
        if not trigger:
            raise InputError("No pull request is known outside GitHub Actions. Give --pull-request NUMBER.")
        return report
    started = origin.started if origin else datetime.now(UTC)
    head = plan.head or None
    if pull and not head:
        head = pull.head.sha
    stamp = Stamp.at(started, head, final=final, dispatched=plan.is_advisory)
    try:
        _post(Client.from_environment(Repository(Path())), number, report, links, stamp)
    except GitHubError as error:
        if isinstance(error, ForbiddenError) and pull and pull.from_fork:
            actions.annotate("notice", "A fork's token cannot comment. The follow-up workflow posts the comment.")
        elif trigger:  # The gate's verdict does not hang on the comment.
            actions.annotate("warning", f"The comment was not posted, and the report is in the job summary. {error}")
        else:
            raise
    return report


def follow_up(client: Client, trigger: Trigger) -> None:
    """Comment for a fork's run. Only the event and the API say whose it is; its artifact is no more than a claim."""
    run = trigger.event.workflow_run
    if run is None:
        raise InputError(f"The follow-up workflow was started by {trigger.name}. Call it on workflow_run.")
    pulls = code.pull_requests_of(client, run)
    if not pulls:
        terminal.log(f"No open pull request is at {run.head_sha[:7]} any more.")
        return
    try:
        bundle = fetch_bundle(client, run.id)
    except InputError as error:
        bundle = Bundle(Plan(error=str(error)), [])
    if bundle is None:
        terminal.log("The run left no report: it was not approved, or was cancelled early.")
        return
    claimed = bundle.plan.origin.pull_request if bundle.plan.origin else None
    pull = next((pull for pull in pulls if pull.number == claimed), pulls[0])
    plan = _vouched(client, bundle.plan, pull)
    report, links = _judge(Bundle(plan, bundle.results), run.html_url)
    _post(client, pull.number, report, links, Stamp.at(run.run_started_at, run.head_sha))


def _vouched(client: Client, plan: Plan, pull: PullRequest) -> Plan:
    """The plan, with all that is not the fork's to say taken from the repository."""
    try:
        config = config_at(client, pull.base.ref) or Config()
    except InputError:
        config = Config()  # The run has warned of it.
    commands = [each.command for each in recorded.on(client, pull.number, pull.head.sha)]
    request = replace(described(client, pull), head=pull.head.sha, commands=commands)
    # If the run could not confirm the author's access, its check has not passed, and the comment must not either.
    if not plan.author_can_write:
        request = replace(request, author_can_write=False)
    request = approvals.vouched(client, request, plan.approvals)
    try:
        reading = read_directives(request.body, config, only=ACCEPTANCES)
    except InputError:
        reading = Reading()  # The run's plan has the error, or the next run's will.
    granted = acceptances(reading, request, plan.reductions)
    warnings = list(dict.fromkeys([*plan.warnings, *granted.warnings]))
    if plan.legs:
        warnings.insert(0, FORK_WARNING)
    return plan.model_copy(
        update={
            "head": pull.head.sha,
            "origin": plan.origin and plan.origin.model_copy(update={"event": "pull_request"}),
            "commands": commands,
            "gate": config.gate,
            "accepted": granted.regressions,
            "accepted_changes": granted.changes,
            "author": request.author,
            "author_can_write": request.author_can_write,
            "approvals": granted.approvals,
            "dashboard_url": config.history.dashboard_url,
            "warnings": warnings,
        }
    )


def _judge(bundle: Bundle, run_url: str | None) -> tuple[Report, Links]:
    links = Links(full_report=run_url, run=run_url, dashboard=bundle.plan.dashboard_url)
    return judge(bundle.results, bundle.plan), links


def _post(client: Client, number: int, report: Report, links: Links, stamp: Stamp) -> None:
    # A failed job of the repository's own has a check of its own, and needs no comment.
    needs_telling = any(obligation.blocks and obligation.kind != "job" for obligation in report.ledger)
    is_news = bool(report.shards or report.plan_error or report.notes or needs_telling)
    terminal.log(comment.post(client, number, render(report, "comment", links), stamp, is_news=is_news))
