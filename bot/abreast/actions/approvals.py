"""A maintainer's word on a pull request: recording it from the label's event, and checking a fork's claim to it."""

from collections.abc import Sequence
from dataclasses import replace

from abreast.actions.past import LastPlan
from abreast.github import actions, code
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.plan.acceptance import approvals_in_force
from abreast.plan.planner import approve
from abreast.plan.request import PlanRequest
from abreast.schema.gate import ACCEPTANCES
from abreast.schema.plan import Approval
from abreast.schema.settings.config import Config


def carried(last: LastPlan | None, trigger: Trigger, is_first_sight: bool) -> list[Approval]:
    """The last plan's approvals, less those that the event ends. A replayed event has had its effect already."""
    if last is None or last.superseded:
        return []
    if not is_first_sight:
        return last.plan.approvals
    if trigger.event.action == "synchronize":  # Even a push that returns to an approved commit.
        return []
    return [approval for approval in last.plan.approvals if approval.label != _label_of(trigger)]


def with_the_events(
    client: Client, trigger: Trigger, request: PlanRequest, config: Config, base: Config | None
) -> PlanRequest:
    """With the approval that this event gives, if any. It covers the pull request as the event's payload has it."""
    event, label = trigger.event, _label_of(trigger)
    if event.action != "labeled" or label is None or event.pull_request is None or event.sender is None:
        return request
    if request.author_can_write or any(approval.label == label for approval in request.approvals):
        return request
    if not code.can_write(client, event.sender.login):
        actions.annotate("notice", f"{event.sender.login} has no write access, so the label {label} approves nothing.")
        return request
    pull = event.pull_request
    seen = replace(request, body=pull.body or "", title=pull.title, labels=[each.name for each in pull.labels])
    approval = approve(config, seen, base, label, event.sender.login)
    return replace(request, approvals=[*request.approvals, approval])


def vouched(client: Client, request: PlanRequest, claimed: Sequence[Approval]) -> PlanRequest:
    """With those of another run's approvals that fit the live pull request, and whose givers have write access."""
    fitting = approvals_in_force(replace(request, approvals=claimed))
    return replace(request, approvals=[approval for approval in fitting if code.can_write(client, approval.by)])


def _label_of(trigger: Trigger) -> str | None:
    """The acceptance label that the event adds or removes."""
    label = trigger.event.label
    if label and label.name.lower() in ACCEPTANCES:
        return label.name.lower()
    return None
