"""Findings that stand for their commit, although nothing asks any more for the jobs that made them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from abreast.actions import bundle
from abreast.github import runs
from abreast.github.client import Client
from abreast.github.payloads import WorkflowJob
from abreast.plan import reuse
from abreast.plan.request import Standing
from abreast.schema.errors import InputError
from abreast.schema.plan import Launch, Leg, Matrix, Plan
from abreast.schema.results import Results
from abreast.schema.settings.config import Config

_OWED_RESULTS = ("success", "failure", "timed_out")


@dataclass(frozen=True)
class Review:
    standing: list[Standing]
    launches: list[Launch]  # Those that the next plan must know of.


def review(client: Client, launches: Sequence[Launch], plan: Plan, config: Config, base: Config | None) -> Review:
    """Look at the newest results of each launch that the plan leaves out."""
    results_of = cache(lambda run: bundle.results_of_any_attempt(runs.artifacts(client, run)))
    jobs_of = cache(partial(runs.jobs, client))
    standing, decided, clean = [], set(), set()
    for launch in reversed(launches):
        work = reuse.work_of(launch)
        if work in decided or launch.target not in config.targets or reuse.repeats(plan, launch):
            continue
        models: Sequence[str] | None = launch.models
        if artifact := results_of(launch.run).get(launch.key):
            required = (base or config).targets.get(launch.target, config.targets[launch.target]).required
            models = _models_to_keep(partial(bundle.fetch_results, client, artifact), launch, plan, required)
        elif not _owes_results(jobs_of(launch.run), launch):
            continue
        decided.add(work)
        if models is None:
            clean.add(work)
        else:
            standing.append(Standing(launch.target, launch.mode, models))
    return Review(standing, [launch for launch in launches if reuse.work_of(launch) not in clean])


def _owes_results(jobs: dict[str, WorkflowJob], launch: Launch) -> bool:
    """A job that was cancelled, as when its runner is offline, has found nothing. One that ended may have."""
    return any(reuse.is_job_of(name, launch) and job.conclusion in _OWED_RESULTS for name, job in jobs.items())


def _models_to_keep(fetch: Callable[[], Results], launch: Launch, plan: Plan, required: bool) -> Sequence[str] | None:
    """None if the launch found nothing. No acceptance counts here, since that too can be withdrawn."""
    from abreast.compare.judge import judge

    if not required:
        return None
    try:
        results = fetch()
    except InputError:  # The gate meets the same error, and reports it.
        return launch.models
    leg = Leg(id=launch.key, target=launch.target, runs_on=[], mode=launch.mode, models=launch.models)
    alone = Plan(
        matrix=Matrix(include=[leg.model_copy(update={"shard": results.shard})]),
        gate=plan.gate,
        aliases=plan.aliases,
        author_can_write=plan.author_can_write,
    )
    report = judge([results], alone)
    # What is wrong with the request itself, such as a mistyped glob, goes with the request.
    if not any(each.blocks and each.kind in ("job", "kernel", "benchmark") for each in report.ledger):
        return None
    return [glob for glob in launch.models if glob not in report.unmatched] or launch.models
