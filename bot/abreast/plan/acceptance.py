"""Which of a description's acceptances are in force. An author without write access needs a maintainer's label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from abreast.plan.directives import Reading
from abreast.plan.globs import within
from abreast.plan.request import PlanRequest
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPT_REGRESSION, ACCEPTANCES
from abreast.schema.plan import Approval

_NAMED = 5


@dataclass(frozen=True)
class Acceptances:
    regressions: list[str]
    changes: list[str]
    approvals: list[Approval]
    warnings: list[str]  # Why one is not in force and what to do, and who has given one by a command.


def acceptances(reading: Reading, request: PlanRequest, reductions: Sequence[str] = ()) -> Acceptances:
    approvals = approvals_in_force(request)
    by_label = {approval.label: approval for approval in approvals}
    granted: dict[str, list[str]] = {}
    warnings: list[str] = []
    for label in ACCEPTANCES:
        globs = reading.items(label)
        approval = by_label.get(label)
        if request.author_can_write:
            granted[label] = globs
        elif approval:
            granted[label] = [glob for glob in globs if within(glob, approval.globs)]
        else:
            granted[label] = []
        warnings += _complaints(label, globs, approval, request, reductions)
    commanded = []
    for command in request.commands:
        if command.verb == "accept":
            commanded += command.globs
            warnings.append(
                f"{command.by} has accepted {', '.join(command.globs)}: {command.reason}".removesuffix(": ")
            )
    return Acceptances(granted[ACCEPT_REGRESSION] + commanded, granted[ACCEPT_CHANGE] + commanded, approvals, warnings)


def approvals_in_force(request: PlanRequest) -> list[Approval]:
    """Those that were given for this head, and whose labels are still there."""
    live = {label.lower() for label in request.labels}
    by_label = {approval.label: approval for approval in request.approvals if approval.head == request.head}
    return [by_label[label] for label in ACCEPTANCES if label in by_label and label in live]


def _complaints(
    label: str, globs: Sequence[str], approval: Approval | None, request: PlanRequest, reductions: Sequence[str]
) -> Iterator[str]:
    labelled = label in map(str.lower, request.labels)
    again = "A maintainer must remove the label and add it again."
    # From an author without write access, the label accept-change has more to approve than globs.
    needs_globs = request.author_can_write or label == ACCEPT_REGRESSION
    if labelled and not globs and needs_globs:
        yield f'The label {label} accepts nothing alone. Add the line "{label}: GLOB" to the description.'
    elif request.author_can_write:
        return
    elif approval:
        uncovered = [f'"{glob}"' for glob in globs if not within(glob, approval.globs)]
        if label == ACCEPT_CHANGE:
            uncovered += [f"leaving out {each}" for each in reductions if each not in approval.reductions]
        if uncovered:
            yield f"The label {label}, as {approval.by} added it, does not cover {_some(uncovered)}. {again}"
    elif labelled:
        yield (
            f"The label {label} is not in force: no run has seen someone with write access add it to this commit. "
            + again
        )
    elif globs:
        yield f"{label} is not in force: the author has no write access, so it needs the label {label} too."


def _some(things: Sequence[str]) -> str:
    shown = "; ".join(things[:_NAMED])
    if len(things) > _NAMED:
        return f"{shown} and {len(things) - _NAMED} more"
    return shown
