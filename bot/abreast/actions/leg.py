"""One matrix job as a plan describes it, with its base from a checkout or from history."""

from dataclasses import replace

from abreast.compare.failures import fails_unexpectedly
from abreast.git import Repository
from abreast.run.job import run_target
from abreast.run.journal import unseal
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.errors import InputError
from abreast.schema.plan import TRUSTED_EVENTS, Leg, Plan
from abreast.schema.results import Results


def run_leg(
    request: RunRequest, plan: Plan | None = None, repository: Repository | None = None, leg: Leg | None = None
) -> Results:
    """History is read from `repository`, which is head's checkout by default."""
    unseal(request.out)
    if plan is not None:
        request = _as_planned(request, plan, leg or _leg_for(request, plan))
    selection = choose(request)
    target = selection.config.target(request.target)
    base = plan.base if plan else None
    if request.base and request.base.commit:
        base = request.base.commit
    if target.base != "history" or not base:
        return run_target(request, selection)

    def add_base(results: Results) -> Results:
        from abreast.history.baseline import with_base_from_history

        return with_base_from_history(
            results,
            repository or Repository(request.head.path),
            base,
            selection.config,
            models=request.models,
            elsewhere=selection.elsewhere,
        )

    return run_target(request, selection, add_base)


def has_failures(results: Results) -> bool:
    """Whether head or the runner could not do the work, or a model failed other than as expected."""
    if results.head.error:
        return True
    for result in results.benchmarks:
        machine_fault = any(side.machine_fault for side in (result.base, result.head) if side)
        if machine_fault or fails_unexpectedly(result.head):
            return True
    return False


def _leg_for(request: RunRequest, plan: Plan) -> Leg:
    asked = (request.target, request.mode, request.shard)
    leg = next((leg for leg in plan.legs if (leg.target, leg.mode, leg.shard) == asked), None)
    if leg is None:
        known = "; ".join(f"--target {leg.target} --mode {leg.mode} --shard {leg.shard}" for leg in plan.legs[:8])
        raise InputError(f"--plan: it has no job for {' '.join(asked)}. Its jobs are: {known or 'none'}.")
    return leg


def _as_planned(request: RunRequest, plan: Plan, leg: Leg) -> RunRequest:
    return replace(
        request,
        models=request.models or leg.models,
        accepted_changes=[*request.accepted_changes, *plan.accepted_changes],
        may_accept_later=plan.origin is not None,
        share=1 / max(1, sum(other.mode != "validate" for other in plan.legs)),
        # What runs after a merge is stored, and history needs a figure even where nothing changed.
        time_identical=request.time_identical or bool(plan.origin and plan.origin.event in TRUSTED_EVENTS),
    )
