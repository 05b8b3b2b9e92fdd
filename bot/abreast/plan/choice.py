"""Which of the things that are asked for run, and why the others do not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from abreast.plan import demands
from abreast.plan.demands import Demand, Force
from abreast.plan.directives import Reading
from abreast.plan.paths import significant
from abreast.plan.request import Request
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


def choose(config: Config, request: Request, reading: Reading) -> Choice:
    _refuse_conflicts(reading)
    described, why_not = _as_described(config, request, reading)
    described = completed(described, config)
    insisted = []
    if not request.author_can_write:
        insisted = [ask for ask in _of_labels(config, request) if not demands.is_met(ask, described)]
    return Choice([*described, *completed(insisted, config)], why_not, insisted)


def completed(wanted: Iterable[Demand], config: Config) -> list[Demand]:
    """With the jobs that they need, and with timing for the targets that have `always-time`."""
    upgraded = [_timed_if_always(ask, config) for ask in wanted]
    needed = [Demand(name, f"{ask.name} needs it") for ask in upgraded for name in config.needed_by(ask.name)]
    return [*upgraded, *needed]


def _timed_if_always(ask: Demand, config: Config) -> Demand:
    target = config.targets.get(ask.name)
    if target and target.always_time and ask.mode == "validate":
        return replace(ask, mode="measure", reason=f"{ask.reason}, and it has always-time = true")
    return ask


def _refuse_conflicts(reading: Reading) -> None:
    for key, rival in _CONFLICTS:
        if (first := reading.of(key)) and (second := reading.of(rival)):
            raise InputError(f"{first[0].origin} contradicts {second[0].origin}. Keep either {key} or {rival}.")


def _of_labels(config: Config, request: Request) -> list[Demand]:
    """All that the labels ask for, by name or through a rule."""
    wanted = list(demands.of_labels(request, config))
    if request.event == "pull_request" and not _only_skip_paths(request, config):
        wanted += demands.of_labelled_rules(request, config)
    return wanted


def _only_skip_paths(request: Request, config: Config) -> bool:
    if request.event not in ("pull_request", "merge_group") or request.changed_more or not request.changed:
        return False
    return not significant(request.changed, config)


def _as_described(config: Config, request: Request, reading: Reading) -> tuple[list[Demand], dict[str, str]]:
    """What runs if the description has its way, and for everything else why it does not."""
    if skip := reading.of("skip-ci"):
        return [], dict.fromkeys(config.work, f"{skip[0].origin} skips everything")
    why_not = {name: _not_due(job, request) for name, job in config.work.items()}

    changed = significant(request.changed or [], config)
    automatic = list(demands.of_event(request.event, changed, request.changed_more, config))
    if request.event == "pull_request":
        automatic += demands.of_rules(request, reading, config)
    if _only_skip_paths(request, config):
        why_not |= {ask.name: "only skip-paths changed" for ask in automatic}
        automatic = []
    if exactly := reading.of("ci-exactly"):
        why_not = dict.fromkeys(config.work, f"{exactly[0].origin} leaves it out")
        automatic = [ask for ask in automatic if ask.mode != "validate"]

    labelled = list(demands.of_labels(request, config))
    if not request.author_can_write:  # The label wins in the end, so a skip is no contradiction.
        labelled = [replace(ask, force=Force.AUTOMATIC) for ask in labelled]
    wanted = [*demands.of_people(request, reading, config), *labelled, *automatic]
    for directive in reading.of("ci-exactly", "ci-extra"):
        wanted += demands.for_jobs(directive.items, directive.origin, config)
    models = [*reading.items("benchmark-models"), *request.models]
    if (models or request.event == "workflow_dispatch") and all(ask.mode == "validate" for ask in wanted):
        wanted += demands.for_benchmarks([DEFAULT], "a request that names no target", config)
    wanted = [ask if ask.models or ask.mode == "validate" else replace(ask, models=models) for ask in _distinct(wanted)]

    skips = [ask for each in reading.of("ci-skip") for ask in demands.for_jobs(each.items, each.origin, config)]
    kept, skipped = _apply_skips(wanted, skips, config)
    return kept, why_not | skipped


def _distinct(wanted: Iterable[Demand]) -> list[Demand]:
    """The first to ask for a thing gives the reason for it."""
    first: dict[object, Demand] = {}
    for ask in wanted:
        first.setdefault((ask.name, ask.mode, ask.force, *ask.models), ask)
    return list(first.values())


def _apply_skips(
    wanted: Iterable[Demand], skips: Sequence[Demand], config: Config
) -> tuple[list[Demand], dict[str, str]]:
    """A skip takes along whatever needs the skipped job."""
    strongest = {skip.name: skip for skip in sorted(skips, key=lambda skip: skip.force)}
    kept, skipped = [], {}
    for ask in wanted:
        against = [strongest[name] for name in (ask.name, *config.needed_by(ask.name)) if name in strongest]
        skip = max(against, key=lambda skip: skip.force, default=None)
        if skip is None or skip.force < ask.force:
            kept.append(ask)
            continue
        link = "" if skip.name == ask.name else f"it needs {skip.name}, and "
        if ask.force == Force.NAMED:
            raise InputError(f"{ask.name} is both added and skipped: {ask.reason}, but {link}{skip.reason}. Drop one.")
        skipped[ask.name] = link + skip.reason
    return kept, skipped


def _not_due(job: Work, request: Request) -> str:
    if job.when == "request" or request.event == "workflow_dispatch":
        reason = "nothing asks for it"
    else:
        reason = f'it has when = "{job.when}"'
    return f"{reason}, and none of its paths changed" if job.paths and request.changed else reason
