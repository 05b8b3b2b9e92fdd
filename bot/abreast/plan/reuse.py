"""Fitting a plan to what has already run on its commit, so that a label or an edit starts only what is missing."""

import hashlib
import json
from collections.abc import Collection, Mapping

from abreast.schema.config import Config
from abreast.schema.plan import JobResult, Leg, Matrix, Origin, Plan

_BAD = ("failure", "cancelled")


def leg_key(leg: Leg, head: str | None, origin: Origin) -> str:
    """Legs with the same key would measure the same thing. It is fit for an artifact's name."""
    facts = [head, origin.base_branch, leg.target, leg.mode, leg.models, leg.shard, leg.runs_on]
    return f"{leg.id.replace(' ', '-')}-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]}"


def fit(plan: Plan, origin: Origin, config: Config, needs: Mapping[str, JobResult], stored: Collection[str]) -> Plan:
    """`needs` has the jobs that the gate covers, with their results in this run. `stored` has the keys of results."""
    planned = [name for name in plan.jobs if name in config.jobs]
    starts = _starts(planned, config, origin.job_results)
    results = {**origin.job_results, **ran(needs)}
    results |= {name: "started" for name in starts if name not in needs}

    failed: dict[str, JobResult] = {}
    for name, now in needs.items():
        result = results.get(name, "skipped")
        if now in _BAD or (result != "success" if name in planned else name not in config.jobs and result in _BAD):
            failed[name] = "cancelled" if result == "started" else result

    include, reused, blocked, absent = [], [], [], {}
    notes = [f"{name} does not start again: {_earlier(name, origin)}." for name in planned if name not in starts]
    for leg in plan.legs:
        if leg_key(leg, plan.head, origin) in stored:
            reused.append(leg)
            notes.append(f"{leg.id} does not start again: an earlier run has its results for this commit.")
        elif lacking := next((name for name in config.needed_by(leg.target) if name in failed), None):
            blocked.append(leg)
            absent[leg.id] = f"it needs {lacking}, which did not succeed"
            notes.append(f"{leg.id} does not start: {absent[leg.id]}.")
        else:
            include.append(leg)
    return plan.model_copy(
        update={
            "matrix": Matrix(include=include),
            "reused": reused,
            "blocked": blocked,
            "absent": absent,
            "failed_jobs": failed,
            "notes": [*plan.notes, *notes],
            "origin": origin.model_copy(update={"starts": starts, "job_results": results}),
        }
    )


def ran(needs: Mapping[str, JobResult]) -> dict[str, JobResult]:
    return {name: result for name, result in needs.items() if result != "skipped"}


def _starts(planned: Collection[str], config: Config, results: Mapping[str, JobResult]) -> list[str]:
    """The jobs that have not run yet, with what they need: Actions skips a job whose needs are skipped."""
    fresh = [
        name
        for name in planned
        if name not in results and not any(results.get(need) in _BAD for need in config.needed_by(name))
    ]
    return sorted({each for name in fresh for each in (name, *config.needed_by(name))})


def _earlier(name: str, origin: Origin) -> str:
    if name not in origin.job_results:
        return "a job that it needs did not succeed on this commit"
    return f"it has run on this commit ({origin.job_results[name]}), and only a push or a re-run repeats it"
