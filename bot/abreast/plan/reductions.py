"""What base's config, its rules and the labels ask for, and a pull request's plan leaves out.

A maintainer approves a reduction by its phrase, so a phrase must change whenever more is left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from abreast.plan import demands
from abreast.plan.choice import choose
from abreast.plan.demands import Demand
from abreast.plan.directives import Directive, Reading, canonical
from abreast.plan.globs import within
from abreast.plan.request import PlanRequest
from abreast.schema.errors import InputError
from abreast.schema.names import ANY_MODEL
from abreast.schema.records import Mode
from abreast.schema.settings.config import COMP_STATS, CONFIG_NAME, Config, Target

_SUBTRACTING = ("skip-ci", "ci-skip", "ci-exactly", "benchmark-models")
_WORK: dict[Mode, str] = {"measure": "timing on", "validate": "validation on", "compile": "compiling for"}
_EDIT = f"the edit of {CONFIG_NAME}"


@dataclass(frozen=True)
class Reductions:
    left_out: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_reductions(
    config: Config, request: PlanRequest, reading: Reading, base: Config | None, chosen: Sequence[Demand]
) -> Reductions:
    if request.event != "pull_request" or request.targets or request.models:  # These say what is due themselves.
        return Reductions()
    if base is None or not base.work:  # There is no earlier word, as when a pull request adopts abreast.
        base = config
    warnings = []
    try:
        owed = _undirected(base, request)
    except InputError as error:  # The pull request may be the one that mends it.
        warnings.append(f"Head's config says what is due, as base's cannot be planned. {error}")
        owed = _undirected(config, request)
    on_head = _names_on_head(base, config)
    owed = [replace(demand, name=on_head.get(demand.name, demand.name)) for demand in owed]

    undirected = _undirected(config, request)
    unmet = demands.unmet(owed, chosen)
    weakened = list(_weakened_targets(base, config, {demand.name for demand in chosen}))
    lost_by_edit = demands.unmet(unmet, undirected)
    by = []
    if len(lost_by_edit) < len(unmet):
        by += [directive.origin for directive in subtracting(reading, config)]
    if weakened or lost_by_edit:
        by.append(_EDIT)
    phrases = [_phrase(demand, base, chosen) for demand in unmet]
    return Reductions(list(dict.fromkeys([*phrases, *weakened])), by, warnings)


def subtracting(reading: Reading, config: Config) -> list[Directive]:
    opt_outs = [canonical(rule.opt_out) for rule in config.rules.values() if rule.opt_out]
    return reading.of(*_SUBTRACTING, *opt_outs)


def removed_targets(config: Config, base: Config | None) -> list[str]:
    if base is None:
        return []
    on_head = _names_on_head(base, config)
    return [name for name, target in base.targets.items() if target.required and name not in on_head]


def _names_on_head(base: Config, config: Config) -> dict[str, str]:
    """What head calls each of base's targets that it still has. An alias cannot fold two of them into one."""
    names = {name: name for name in base.targets if name in config.targets}
    for old in base.targets:
        new = _newest_name(old, config)
        if new in config.targets and new not in names.values():
            names[old] = new
    return names


def _newest_name(name: str, config: Config) -> str:
    seen = set()
    while name not in config.targets and name not in seen:
        seen.add(name)
        name = config.aliases.get(ANY_MODEL + name, name).removeprefix(ANY_MODEL)
    return name


def _undirected(config: Config, request: PlanRequest) -> list[Demand]:
    """What would run under this config if the description were empty."""
    labels = [label for label in request.labels if _can_be_planned(label, config)]
    return choose(config, replace(request, labels=labels), Reading()).chosen


def _can_be_planned(label: str, config: Config) -> bool:
    """A label may name a target that only the other side has."""
    word = demands.labelled_name(label)
    if word is None:
        return True
    can_compile = any(target.compiles for target in config.targets.values())
    members: set[str] = set()
    for name in config.benchmark_names:
        if name.lower() == word.lower():
            members.update(config.targets_in(name))
    if not can_compile:
        members.discard(COMP_STATS)
    return bool(members)


def _phrase(demand: Demand, base: Config, chosen: Sequence[Demand]) -> str:
    if demand.name in base.jobs:
        return f"the job {demand.name}"
    globs: set[str] = set()
    for other in demands.serving(demand, chosen):
        globs.update(other.models)
    if globs:
        return f"{_WORK[demand.mode]} {demand.name} outside {', '.join(sorted(globs))}"
    return f"{_WORK[demand.mode]} {demand.name}"


def _weakened_targets(base: Config, config: Config, running: set[str]) -> Iterator[str]:
    for old_name, name in _names_on_head(base, config).items():
        if name in running:
            yield from _weakened(name, base.targets[old_name], config)


def _weakened(name: str, old: Target, config: Config) -> Iterator[str]:
    new = config.targets[name]
    if old.required and not new.required:
        yield f"{name} as a required target"
    if (old.engine, old.device) != (new.engine, new.device):
        yield f"{old.engine} on {old.device} for {name}"
    if old.base == "checkout" and new.base == "history":
        yield f"a checkout of base for {name}"
    if new.models is not None:
        before = [config.aliases.get(glob, glob) for glob in old.models or ["*"]]
        if not all(within(glob, new.models) for glob in before):
            yield f"the models of {name} outside {', '.join(sorted(new.models)) or 'an empty list'}"
