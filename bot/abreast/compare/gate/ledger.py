"""Putting the obligations in order, and saying why those that block do."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from abreast.compare.gate.waivers import MAINTAINER
from abreast.schema.gate import Cause, GatePolicy, Obligation, Status, Subject
from abreast.schema.report import Reason, ReasonCause, severity

_NAMED = 3
_LEAD_INS: dict[ReasonCause, str] = {
    "plan": "Planning failed",
    "missing": "Incomplete results",
    "failure": "Failed",
    "xpass": "Passed unexpectedly",
    "golden": "Above its golden",
    "regression": "Regressed",
    "removed": "Missing from head",
    "shared-failure": "Failed, as on base",
    "inconclusive": "Inconclusive",
    "maintainer": "Waiting for a maintainer to accept",
}
_STATUSES = {status: rank for rank, status in enumerate(get_args(Status))}
_CAUSES = {cause: rank for rank, cause in enumerate(get_args(Cause))}
_KINDS = {kind: rank for rank, kind in enumerate(get_args(Subject))}


def worst_first(obligations: Iterable[Obligation]) -> list[Obligation]:
    return sorted(obligations, key=_rank)


def _rank(obligation: Obligation) -> tuple[int, int, int, float]:
    cause = _CAUSES[obligation.causes[0]] if obligation.causes else len(_CAUSES)
    size = 0.0
    if obligation.size is not None:
        size = severity(obligation.size)
    elif obligation.causes in (["regression"], ["golden"]):  # A rise from zero has no ratio.
        size = math.inf
    return _STATUSES[obligation.status], cause, _KINDS[obligation.kind], -size


def reasons(ledger: Sequence[Obligation], policy: GatePolicy) -> list[Reason]:
    """One for each cause that blocks, which names the worst of its obligations."""
    blocking: dict[ReasonCause, list[Obligation]] = defaultdict(list)
    for obligation in ledger:
        if obligation.blocks:
            blocking[_cause(obligation, policy)].append(obligation)
    found = []
    for cause, lead_in in _LEAD_INS.items():
        if own := blocking.get(cause):
            found.append(Reason(cause=cause, text=f"{lead_in}: {_worst_of(own)}"))
    return found


def _worst_of(obligations: Sequence[Obligation]) -> str:
    named, more = obligations[:_NAMED], ""
    if len(obligations) > _NAMED:
        more = f" and {len(obligations) - _NAMED} more"
    if all(obligation.kind == "request" for obligation in obligations):  # They all have one reason.
        return f"{'; '.join(obligation.name for obligation in named)}{more}: {named[0].why}"
    return "; ".join(map(_describe, named)) + more


def _cause(obligation: Obligation, policy: GatePolicy) -> ReasonCause:
    if obligation.by == MAINTAINER:
        return "maintainer"
    return next(cause for cause in obligation.causes if cause in policy.fail_on)


def _describe(obligation: Obligation) -> str:
    name, why = obligation.name, obligation.why.partition("\n")[0]
    if obligation.kind == "plan":
        return obligation.why
    if obligation.kind == "glob" and obligation.status == "unproven":
        return f"no benchmark matches {name}"
    if obligation.kind == "job" and obligation.target is None:
        return f"{name} ({why})"
    is_suspect = obligation.status == "unproven" and obligation.causes == ["regression"]
    if obligation.kind == "job" or is_suspect or (obligation.status != "refuted" and obligation.size is None):
        return f"{name}: {why}"
    return name
