"""Which of the things that are asked for run, and why the others do not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from abreast.plan import demands
from abreast.plan.demands import Demand, Force
from abreast.plan.directives import Directive, Reading
from abreast.plan.paths import significant
from abreast.plan.request import PlanRequest
from abreast.schema.errors import InputError
from abreast.schema.settings.config import DEFAULT, Config, Work

_CONFLICTS = [
    ("skip-ci", "ci-exactly"),
    ("skip-ci", "ci-extra"),
    ("skip-ci", "ci-skip"),
    ("ci-exactly", "ci-extra"),
    ("ci-exactly", "ci-skip"),
]


@dataclass(frozen=True)
class Choice:
    chosen: list[Demand]
    why_not: dict[str, str]
    insisted: list[Demand]  # What labels ask for, and an author without write access tried to leave out.


def choose(config: Config, request: PlanRequest, reading: Reading) -> Choice:
    _refuse_conflicts(reading)
    described, why_not = _as_described(config, request, reading)
    described = completed(described, config)
    insisted = []
    if not request.author_can_write:
        insisted = demands.unmet(_of_labels(config, request), described)
    return Choice([*described, *completed(insisted, config)], why_not, insisted)


def completed(wanted: Iterable[Demand], config: Config) -> list[Demand]:
    """With the jobs that they need, and with timing for the targets that have `always-time`."""
    upgraded = [_timed_if_always(demand, config) for demand in wanted]
    needed = []
    for demand in upgraded:
        for name in config.needed_by(demand.name):
            needed.append(Demand(name, f"{demand.name} needs it"))
    return [*upgraded, *needed]


def _timed_if_always(demand: Demand, config: Config) -> Demand:
    target = config.targets.get(demand.name)
    if target and target.always_time and demand.mode == "validate":
        return replace(demand, mode="measure", reason=f"{demand.reason}, and it has always-time = true")
    return demand


def _refuse_conflicts(reading: Reading) -> None:
    for key, rival in _CONFLICTS:
        if (first := reading.of(key)) and (second := reading.of(rival)):
            raise InputError(f"{first[0].origin} contradicts {second[0].origin}. Keep either {key} or {rival}.")


def _of_labels(config: Config, request: PlanRequest) -> list[Demand]:
    """All that the labels ask for, by name or through a rule."""
    wanted = list(demands.of_labels(request, config))
    if request.event == "pull_request" and not _only_skip_paths(request, config):
        wanted += demands.of_labelled_rules(request, config)
    return wanted


def _only_skip_paths(request: PlanRequest, config: Config) -> bool:
    if request.event not in ("pull_request", "merge_group") or request.changed_more or not request.changed:
        return False
    return not significant(request.changed, config)


def _as_described(config: Config, request: PlanRequest, reading: Reading) -> tuple[list[Demand], dict[str, str]]:
    """What runs if the description has its way, and for everything else why it does not."""
    if skip := reading.of("skip-ci"):
        return [], dict.fromkeys(config.work, f"{skip[0].origin} skips everything")
    why_not = {name: _not_due(job, request) for name, job in config.work.items()}

    changed = significant(request.changed or [], config)
    automatic = list(demands.of_event(request.event, changed, request.changed_more, config))
    if request.event == "pull_request":
        automatic += demands.of_rules(request, reading, config)
    if _only_skip_paths(request, config):
        for demand in automatic:
            why_not[demand.name] = "only skip-paths changed"
        automatic = []
    if exactly := reading.of("ci-exactly"):
        why_not = dict.fromkeys(config.work, f"{exactly[0].origin} leaves it out")
        automatic = [demand for demand in automatic if demand.mode != "validate"]

    labelled = list(demands.of_labels(request, config))
    if not request.author_can_write:  # The label wins in the end, so a skip is no contradiction.
        labelled = [replace(demand, force=Force.AUTOMATIC) for demand in labelled]
    wanted = [*demands.of_people(request, reading, config), *labelled, *automatic]
    wanted += _named_by(reading.of("ci-exactly", "ci-extra"), config)
    models = [*reading.items("benchmark-models"), *request.models]
    only_validates = all(demand.mode == "validate" for demand in wanted)
    if only_validates and (models or request.event == "workflow_dispatch"):
        wanted += demands.for_benchmarks([DEFAULT], "a request that names no target", config)
    wanted = [_narrowed(demand, models) for demand in _distinct(wanted)]

    skips = _named_by(reading.of("ci-skip"), config)
    kept, skipped = _apply_skips(wanted, skips, config)
    return kept, why_not | skipped


def _named_by(directives: Iterable[Directive], config: Config) -> list[Demand]:
    named: list[Demand] = []
    for directive in directives:
        named += demands.for_jobs(directive.items, directive.origin, config)
    return named


def _narrowed(demand: Demand, models: Sequence[str]) -> Demand:
    """Validation is never narrowed, nor is what names its own models."""
    if demand.models or demand.mode == "validate":
        return demand
    return replace(demand, models=models)


def _distinct(wanted: Iterable[Demand]) -> list[Demand]:
    """The first to ask for a thing gives the reason for it."""
    first: dict[object, Demand] = {}
    for demand in wanted:
        first.setdefault((demand.name, demand.mode, demand.force, *demand.models), demand)
    return list(first.values())


def _apply_skips(
    wanted: Iterable[Demand], skips: Sequence[Demand], config: Config
) -> tuple[list[Demand], dict[str, str]]:
    """A skip takes along whatever needs the skipped job."""
    strongest = {skip.name: skip for skip in sorted(skips, key=lambda skip: skip.force)}
    kept, skipped = [], {}
    for demand in wanted:
        against = [strongest[name] for name in (demand.name, *config.needed_by(demand.name)) if name in strongest]
        skip = max(against, key=lambda skip: skip.force, default=None)
        if skip is None or skip.force < demand.force:
            kept.append(demand)
            continue
        why = skip.reason
        if skip.name != demand.name:
            why = f"it needs {skip.name}, and {skip.reason}"
        if demand.force == Force.NAMED:
            raise InputError(f"{demand.name} is both added and skipped: {demand.reason}, but {why}. Drop one.")
        skipped[demand.name] = why
    return kept, skipped


def _not_due(job: Work, request: PlanRequest) -> str:
    if job.when == "request" or request.event == "workflow_dispatch":
        reason = "nothing asks for it"
    else:
        reason = f'it has when = "{job.when}"'
    if job.paths and request.changed:
        reason += ", and none of its paths changed"
    return reason
