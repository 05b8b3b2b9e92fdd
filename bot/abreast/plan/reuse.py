"""Fitting a plan to what has already run on its commit, so that a label or an edit starts only what is missing."""

import hashlib
import json
from collections.abc import Collection, Mapping

from abreast.plan.demands import Demand, is_met
from abreast.schema.plan import JobResult, Launch, Leg, Matrix, Origin, Plan
from abreast.schema.settings.config import MAX_LEGS, Config

_BAD = ("failure", "cancelled")


def leg_key(leg: Leg, plan: Plan) -> str:
    """Legs with the same key would measure the same thing on the same commits. It is fit for an artifact's name."""
    assert plan.origin
    commits = [plan.head, plan.checkout, plan.base, plan.origin.base_branch]
    facts = [*commits, leg.target, leg.mode, leg.models, leg.shard, leg.runs_on]
    return f"{_stem(leg.id)}-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]}"


def is_job_of(name: str, launch: Launch) -> bool:
    return launch.key.rpartition("-")[0] == _stem(name)


def work_of(launch: Launch) -> tuple[str, ...]:
    """The same for launches that differ only in their runners or their base."""
    return launch.target, launch.mode, launch.key.rpartition("-")[0], *launch.models


def repeats(plan: Plan, launch: Launch) -> bool:
    """Whether the plan asks for all that the launch did."""
    planned = [Demand(leg.target, "", mode=leg.mode, models=leg.models) for leg in plan.legs]
    return is_met(Demand(launch.target, "", mode=launch.mode, models=launch.models), planned)


def still_failed(earlier: Collection[str], results: Mapping[str, JobResult]) -> list[str]:
    """The repository's own jobs that have failed on this commit, and have not succeeded since."""
    failed = set(earlier)
    for name, result in results.items():
        if result == "failure":
            failed.add(name)
        elif result == "success":
            failed.discard(name)
    return sorted(failed)


def fit(plan: Plan, origin: Origin, config: Config, needs: Mapping[str, JobResult], stored: Collection[str]) -> Plan:
    """`needs` has the jobs that the gate covers, with their results in this run. `stored` has the keys of results."""
    plan = plan.model_copy(update={"origin": origin})
    planned = [name for name in plan.jobs if name in config.jobs]
    starts = _starts(planned, config, origin.job_results)
    results = {**origin.job_results, **ran(needs)}
    for name in starts:
        if name not in needs:
            results[name] = "started"
    failed = _failed_jobs(planned, config, needs, results)

    include: list[Leg] = []
    reused, blocked, absent = [], [], {}
    notes = [f"{name} does not start again: {_earlier(name, origin)}." for name in planned if name not in starts]
    for leg in plan.legs:
        if leg_key(leg, plan) in stored:
            reused.append(leg)
            notes.append(f"{leg.id} does not start again: an earlier run has its results for this commit.")
        elif lacking := next((name for name in config.needed_by(leg.target) if name in failed), None):
            blocked.append(leg)
            absent[leg.id] = f"it needs {lacking}, which did not succeed"
            notes.append(f"{leg.id} does not start: {absent[leg.id]}.")
        elif len(include) == MAX_LEGS:  # Only further attempts can come to so many.
            blocked.append(leg)
            absent[leg.id] = f"GitHub allows {MAX_LEGS} matrix jobs at once. Any label or command starts it"
        else:
            include.append(leg)
    launches = _with_launches(plan, origin, include)
    return plan.model_copy(
        update={
            "matrix": Matrix(include=include),
            "reused": reused,
            "blocked": blocked,
            "absent": absent,
            "failed_jobs": failed,
            "notes": [*plan.notes, *notes],
            "origin": origin.model_copy(update={"starts": starts, "job_results": results, "launches": launches}),
        }
    )


def _failed_jobs(
    planned: Collection[str], config: Config, needs: Mapping[str, JobResult], results: Mapping[str, JobResult]
) -> dict[str, JobResult]:
    failed: dict[str, JobResult] = {}
    for name, in_this_run in needs.items():
        result = results.get(name, "skipped")
        is_owed = name in planned and result != "success"
        is_unknown_and_failed = name not in config.jobs and result in _BAD
        if in_this_run in _BAD or is_owed or is_unknown_and_failed:
            failed[name] = "cancelled" if result == "started" else result
    return failed


def ran(needs: Mapping[str, JobResult]) -> dict[str, JobResult]:
    return {name: result for name, result in needs.items() if result != "skipped"}


def _stem(name: str) -> str:
    return name.replace(" ", "-")


def _with_launches(plan: Plan, origin: Origin, starting: Collection[Leg]) -> list[Launch]:
    if origin.event != "pull_request":
        return []
    fresh = [
        Launch(run=origin.run, key=leg_key(leg, plan), target=leg.target, mode=leg.mode, models=leg.models)
        for leg in starting
    ]
    earlier = [launch for launch in origin.launches if launch not in fresh]
    return earlier + fresh


def _starts(planned: Collection[str], config: Config, results: Mapping[str, JobResult]) -> list[str]:
    """The jobs that have not run yet, with what they need: Actions skips a job whose needs are skipped."""
    starts: set[str] = set()
    for name in planned:
        needs = config.needed_by(name)
        if name not in results and not any(results.get(need) in _BAD for need in needs):
            starts.update([name, *needs])
    return sorted(starts)


def _earlier(name: str, origin: Origin) -> str:
    if name not in origin.job_results:
        return "a job that it needs did not succeed on this commit"
    return f"it has run on this commit ({origin.job_results[name]}), and only a push or a re-run repeats it"
