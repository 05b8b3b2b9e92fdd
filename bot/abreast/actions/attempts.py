"""Folding the results of `/abreast rerun`, `explain` and `run` into those of the jobs that the gate knows."""

from collections.abc import Mapping, Sequence

from abreast.actions.bundle import Bundle
from abreast.compare.attempts import combined
from abreast.compare.manifests import other_commit, shortfall
from abreast.compare.shards import PENDING
from abreast.schema.plan import Leg, Matrix, Plan
from abreast.schema.results import Results

_NAMED = 5


def folded(plan: Plan, sent: Mapping[str, Results], replaced: Sequence[Results]) -> Bundle:
    """`sent` has the results by their legs' ids. `replaced` are those of legs that a wider one has taken over from."""
    legs, absent, warnings = [leg for leg in plan.legs if not leg.repeats], dict(plan.absent), list(plan.warnings)
    further = [*replaced, *(sent[leg.id] for leg in plan.legs if leg.repeats and leg.id in sent)]
    results = []
    for leg in legs:
        if leg.id not in sent:
            continue
        repeats = [other for other in plan.legs if other.repeats == leg.id]
        if any(absent.get(other.id) == PENDING for other in repeats):
            absent[leg.id] = PENDING
            continue
        others = [file for file in further if _is_more_of(file, leg, plan)]
        found = combined(sent[leg.id], others) if others else None
        results.append(found.results if found else sent[leg.id])
        if found and shortfall(sent[leg.id]) and not shortfall(found.results):
            absent.pop(leg.id, None)
        # Only the last attempt is owed, since it is how an earlier one that was lost is made up for.
        if repeats and (why := _why_lost(repeats[-1], sent, plan)):
            absent[leg.id] = f"{repeats[-1].id} is missing: {why}"
        if found and found.attempts > 1:
            warnings.append(_remark(leg, found.attempts, found.unconfirmed))
    judged = {result.id for file in results for result in file.benchmarks}
    strays = sorted({result.id for file in further for result in file.benchmarks} - judged)
    if strays and not absent:
        named = ", ".join(strays[:_NAMED])
        warnings.append(f"A repeat also ran {named}, which nothing has asked for. To judge that, use /abreast run.")
    return Bundle(_without_repeats(plan).model_copy(update={"absent": absent, "warnings": warnings}), results)


def _is_more_of(file: Results, leg: Leg, plan: Plan) -> bool:
    return (file.target, file.mode) == (leg.target, leg.mode) and other_commit(file, plan) is None


def _why_lost(repeat: Leg, sent: Mapping[str, Results], plan: Plan) -> str | None:
    if repeat.id in plan.absent or repeat.id not in sent:
        return plan.absent.get(repeat.id, "no job has sent its results")
    file = sent[repeat.id]
    return file.head.error or other_commit(file, plan) or shortfall(file)


def _remark(leg: Leg, attempts: int, unconfirmed: Sequence[str]) -> str:
    text = f"{leg.id} has had {attempts} attempts, and all of them count."
    if not unconfirmed:
        return text
    more = f" and {len(unconfirmed) - _NAMED} more" if len(unconfirmed) > _NAMED else ""
    return f"{text} Not every attempt had a finding for {', '.join(unconfirmed[:_NAMED])}{more}, but it stands."


def _without_repeats(plan: Plan) -> Plan:
    def first_attempts(legs: Sequence[Leg]) -> list[Leg]:
        return [leg for leg in legs if not leg.repeats]

    matrix = Matrix(include=first_attempts(plan.matrix.include))
    return plan.model_copy(
        update={"matrix": matrix, "reused": first_attempts(plan.reused), "blocked": first_attempts(plan.blocked)}
    )
