"""Who asks for what: the event, the changed paths, the rules, the labels and the directives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from abreast.plan.directives import Reading, canonical, resolve
from abreast.plan.globs import within
from abreast.plan.paths import first_match
from abreast.plan.request import Event, PlanRequest
from abreast.schema import plugins
from abreast.schema.errors import InputError
from abreast.schema.names import any_fits
from abreast.schema.plan import TRUSTED_EVENTS
from abreast.schema.records import Mode
from abreast.schema.settings.config import ALL, COMP_STATS, DEFAULT, Config, Rule, When

LABEL_PREFIX = "benchmarks:"

_DUE: dict[Event, tuple[When, ...]] = {
    "pull_request": ("always",),
    "merge_group": ("always",),
    "push": ("always", "postsubmit"),
    "schedule": ("always", "postsubmit", "schedule"),
    "workflow_dispatch": (),
}


class Force(IntEnum):
    """How deliberate a demand is. `ci-skip` overrules those that are no more deliberate than itself."""

    AUTOMATIC = 0
    GROUP = 1
    BENCHMARK_GROUP = 2
    NAMED = 3


@dataclass(frozen=True)
class Demand:
    name: str  # A job or a target.
    reason: str
    force: Force = Force.AUTOMATIC
    mode: Mode = "validate"  # For a job, this only means to run it.
    models: Sequence[str] = ()


def serving(demand: Demand, chosen: Iterable[Demand]) -> list[Demand]:
    """Those that do the same work, on any models. Timing validates and compiles too."""
    return [other for other in chosen if other.name == demand.name and other.mode in (demand.mode, "measure")]


def is_met(demand: Demand, chosen: Iterable[Demand]) -> bool:
    covered: list[str] = []
    for other in serving(demand, chosen):
        covered += other.models or ["*"]
    return all(within(glob, covered) for glob in demand.models or ["*"])


def unmet(wanted: Iterable[Demand], chosen: Sequence[Demand]) -> list[Demand]:
    return [demand for demand in wanted if not is_met(demand, chosen)]


def for_jobs(names: Iterable[str], origin: str, config: Config, automatic: bool = False) -> Iterator[Demand]:
    for name in names:
        if name == ALL:
            members = list(config.work)
        elif name in config.jobs:
            members = [name]
        else:
            members = config.targets_in(name)
        force = _force(automatic, name in config.work, Force.GROUP)
        for member in members:
            if member != COMP_STATS:
                yield Demand(member, f"{origin} names {name}", force)


def for_benchmarks(names: Iterable[str], origin: str, config: Config, automatic: bool = False) -> Iterator[Demand]:
    compilable = [name for name, target in config.targets.items() if target.compiles]
    for name in names:
        reason, members = f"{origin} asks for {name}", config.targets_in(name)
        force = _force(automatic, name in config.targets, Force.BENCHMARK_GROUP)
        found = [Demand(member, reason, force, "measure") for member in members if member != COMP_STATS]
        if COMP_STATS in members:
            found += [Demand(target, reason, force, "compile") for target in compilable]
        if not found and not automatic:
            raise InputError(f"{origin}: {name} stands for no target. Add one to the config, or ask for another.")
        yield from found


def _force(automatic: bool, is_named: bool, of_group: Force) -> Force:
    if automatic:
        return Force.AUTOMATIC
    if is_named:
        return Force.NAMED
    return of_group


def of_event(event: Event, changed: Sequence[str], any_path: bool, config: Config) -> Iterator[Demand]:
    for name, job in config.work.items():
        if job.when in _DUE[event]:
            yield Demand(name, f'it has when = "{job.when}"')
        elif job.paths and event in ("pull_request", "merge_group"):
            if path := first_match(job.paths, changed):
                yield Demand(name, f"{path.encode(errors='replace').decode()} changed")
            elif any_path:
                yield Demand(name, "too many files changed to rule its paths out")
    if event in TRUSTED_EVENTS:
        yield from for_benchmarks([DEFAULT], f"the {event} event", config, automatic=True)


def of_rules(request: PlanRequest, reading: Reading, config: Config) -> Iterator[Demand]:
    for name, rule in config.rules.items():
        if rule.opt_out and reading.of(canonical(rule.opt_out)):
            continue
        if part := _matching_part(rule, request):
            yield from _for_rule(name, part, config)


def of_labelled_rules(request: PlanRequest, config: Config) -> Iterator[Demand]:
    """The rules that a label matches. Unlike a title or a branch, a label is not the author's to choose."""
    for name, rule in config.rules.items():
        if part := _matching_label(rule, request):
            yield from _for_rule(name, part, config)


def of_labels(request: PlanRequest, config: Config) -> Iterator[Demand]:
    for label in request.labels:
        if (name := labelled_name(label)) is not None:
            yield from _for_word(name, f'the label "{label}"', config)


def _for_word(word: str, origin: str, config: Config) -> Iterator[Demand]:
    """The benchmarks of a target or preset, as a person has spelt it."""
    name = resolve(word, config.benchmark_names, "target", origin)
    return for_benchmarks([name], origin, config)


def labelled_name(label: str) -> str | None:
    """The target or preset that a label asks for."""
    if label.lower().startswith(LABEL_PREFIX):
        return label[len(LABEL_PREFIX) :].strip()
    return None


def of_people(request: PlanRequest, reading: Reading, config: Config) -> Iterator[Demand]:
    """The benchmarks that directives and inputs ask for."""
    for directive in reading.of("benchmarks", "benchmark-extra"):
        for name in directive.items:
            yield from _for_word(name, directive.origin, config)
    for name in request.targets:
        yield from _for_word(name, "the list of targets", config)
    for directive in reading.of("run-torchbench"):
        for model in directive.items:
            yield from _for_torchbench(model, directive.origin, config)


def _for_rule(name: str, part: str, config: Config) -> Iterator[Demand]:
    rule, origin = config.rules[name], f"the rule {name}, which matches the {part},"
    yield from for_jobs(rule.jobs, origin, config, automatic=True)
    yield from for_benchmarks(rule.benchmarks, origin, config, automatic=True)


def _for_torchbench(model: str, origin: str, config: Config) -> list[Demand]:
    models = () if model.lower() == ALL else (model,)
    found = []
    for name, target in config.targets.items():
        if plugins.engine(target.engine).runs_torchbench and (not models or _may_have(target.models, model)):
            found.append(Demand(name, f"{origin} asks for {model}", Force.BENCHMARK_GROUP, "measure", models))
    if not found:
        raise InputError(
            f'{origin}: no target that runs PyTorch or a command has the model "{model}". '
            "Check its spelling, or add it to such a target's models."
        )
    return found


def _may_have(globs: Sequence[str] | None, model: str) -> bool:
    """Only a plain name can be ruled out here, as tags and cases are in files that planning does not read."""
    if globs is None or set(model) & set("*?[/:"):
        return True
    return any(":" in glob or "/" in glob for glob in globs) or any_fits(globs, model)


def _matching_part(rule: Rule, request: PlanRequest) -> str | None:
    if any_fits(rule.titles, request.title):
        return "title"
    if any_fits(rule.branches, request.branch):
        return "branch"
    return _matching_label(rule, request)


def _matching_label(rule: Rule, request: PlanRequest) -> str | None:
    for label in request.labels:
        if any_fits(rule.labels, label):
            return f'label "{label}"'
    return None
