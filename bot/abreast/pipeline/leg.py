"""One matrix job as a plan describes it, with its base from a checkout or from history."""

from dataclasses import replace

from abreast.compare.failures import fails_unexpectedly
from abreast.git import Repository
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.config import CONFIG_NAME, read_config
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.plan import TRUSTED_EVENTS, Plan
from abreast.schema.results import Results


def run_leg(request: RunRequest, plan: Plan | None = None, repository: Repository | None = None) -> Results:
    """History is read from `repository`, which is head's checkout by default."""
    if plan is not None:
        request = _as_planned(request, plan)
    config = read_config(request.head.path / CONFIG_NAME)
    base = (request.base and request.base.commit) or (plan and plan.base)
    if config.target(request.target).base != "history" or request.mode == "validate" or not base:
        return run_target(request)

    from abreast.history.baseline import with_base_from_history

    request = replace(request, base=None)
    selection = choose(request)
    results = with_base_from_history(
        run_target(request, selection),
        repository or Repository(request.head.path),
        base,
        config,
        models=request.models,
        elsewhere=selection.elsewhere,
    )
    write_record(request.out, results)
    return results


def has_failures(results: Results) -> bool:
    """Whether head could not run, or a model failed other than as expected."""
    return bool(results.head.error) or any(fails_unexpectedly(one.head) for one in results.benchmarks)


def _as_planned(request: RunRequest, plan: Plan) -> RunRequest:
    asked = (request.target, request.mode, request.shard)
    leg = next((leg for leg in plan.legs if (leg.target, leg.mode, leg.shard) == asked), None)
    if leg is None:
        known = "; ".join(f"--target {leg.target} --mode {leg.mode} --shard {leg.shard}" for leg in plan.legs[:8])
        raise InputError(f"--plan: it has no job for {' '.join(asked)}. Its jobs are: {known or 'none'}.")
    return replace(
        request,
        models=request.models or leg.models,
        share=1 / max(1, sum(other.mode != "validate" for other in plan.legs)),
        # What runs after a merge is stored, and history needs a figure even where nothing changed.
        time_identical=request.time_identical or bool(plan.origin and plan.origin.event in TRUSTED_EVENTS),
    )
