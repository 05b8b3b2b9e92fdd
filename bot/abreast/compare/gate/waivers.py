"""Who may let the check pass without a proof. Every waiver has an owner."""

from collections.abc import Callable, Sequence

from abreast.compare.gate.claims import Owed
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPT_REGRESSION, Obligation
from abreast.schema.plan import Plan

BASE = "base"
MAINTAINER = "a maintainer"
MODEL = "the model's settings"
OPTIONAL = "required = false"
POLICY = "the gate's fail-on"
RUNNER = "a runner"

Matches = Callable[[Sequence[str]], bool]


def excused(obligation: Obligation, plan: Plan, required: bool = True, matches: Matches | None = None) -> Obligation:
    """The obligation, waived if an acceptance that `matches`, the target or the policy says so."""
    if not obligation.blocks:
        return obligation
    directive = obligation.accepted_with
    globs = {ACCEPT_REGRESSION: plan.accepted, ACCEPT_CHANGE: plan.accepted_changes}
    if directive and matches and matches(globs[directive]):
        givers = [command.by for command in plan.commands if command.verb == "accept" and matches(command.globs)]
        return _waived(obligation, f"{givers[0]} (/abreast accept)" if givers else _acceptor(plan, directive))
    if not required:
        return _waived(obligation, OPTIONAL)
    if obligation.causes and set(obligation.causes).isdisjoint(plan.gate.fail_on):
        if "shared-failure" in obligation.causes:
            return _waived(obligation, BASE)
        return _waived(obligation, POLICY)
    return obligation


def asked_for_less(owed: Owed, why: str, plan: Plan, approved: bool) -> Obligation:
    """An author with write access may ask for less. Anyone else needs a maintainer's word."""
    if plan.author_can_write:
        return owed.waived(author(plan), why)
    if approved:
        return owed.waived(_acceptor(plan, ACCEPT_CHANGE), why)
    return owed.pending(MAINTAINER, why)


def author(plan: Plan) -> str:
    return plan.author or "the author"


def _acceptor(plan: Plan, directive: str) -> str:
    approval = plan.approval(directive)
    person = approval.by if approval else author(plan)
    return f"{person} ({directive})"


def _waived(obligation: Obligation, by: str) -> Obligation:
    return obligation.model_copy(update={"status": "waived", "by": by})
