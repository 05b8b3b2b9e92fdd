"""From a request to a plan, with a reason for everything that runs or does not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from abreast.plan import commands, demands
from abreast.plan.acceptance import acceptances
from abreast.plan.choice import Choice, choose, completed
from abreast.plan.demands import Demand
from abreast.plan.directives import Reading, read_directives
from abreast.plan.reductions import find_reductions, removed_targets, subtracting
from abreast.plan.request import PlanRequest
from abreast.plan.routing import Router
from abreast.schema.errors import InputError
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPTANCES, GatePolicy
from abreast.schema.plan import TRUSTED_EVENTS, Approval, Leg, Matrix, Plan
from abreast.schema.records import Mode
from abreast.schema.settings.config import CONFIG_NAME, HOSTED, MAX_LEGS, Config

_PAST_ACCEPTING = (*TRUSTED_EVENTS, "merge_group")
"""They read no description. The pull request was the place to accept, so what was intended must not fail here."""

_VERBS: dict[Mode, str] = {"measure": "is timed", "validate": "is validated", "compile": "is compiled"}
_MAX_REMARKS = 20


def make_plan(config: Config, request: PlanRequest, base: Config | None = None) -> Plan:
    """`config` is head's, and selects what runs. Base's holds the gate's policy, what is due, and a fork's routes."""
    if request.event in _PAST_ACCEPTING:
        request = replace(request, body="", labels=())
    if request.event == "workflow_dispatch":  # Its inputs say what runs, even on a pull request.
        reading = read_directives(request.body, config, only=ACCEPTANCES)
        choice = choose(config, replace(request, labels=()), reading)
    else:
        reading = read_directives(request.body, config)
        choice = choose(config, request, reading)
    reductions = find_reductions(config, request, reading, base, choice.chosen)
    accepted = acceptances(reading, request, reductions.left_out)
    asked = [*choice.chosen, *completed(commands.demands_of(request.commands, config), config)]
    standing = _standing(config, request, asked)
    chosen = [*asked, *completed(standing, config)]

    policy = base or config
    routes = config
    if request.fork:
        routes = base or Config()
    legs = _legs(chosen, Router(config, policy, routes, reading.items("runner-env")))
    legs += commands.repeats_of(request.commands, legs)
    warnings = [
        *reading.doubtful[:_MAX_REMARKS],
        *accepted.warnings,
        *reductions.warnings,
        *_overruled(choice, standing, reading, config),
        *_unrouted(legs, reading, routes),
    ]
    if not config.work:
        warnings.append(f"{CONFIG_NAME} has no job and no target, so nothing can run.")
    understood = [f"Read {each.origin}: {', '.join(each.items) or 'yes'}" for each in reading.directives]
    explained = _explain(config, chosen, legs, choice.why_not)
    validated = {leg.target for leg in legs if leg.mode == "validate"}
    return Plan(
        jobs=sorted(validated | {demand.name for demand in chosen if demand.name in config.jobs}),
        benchmarks=sorted({leg.target for leg in legs if leg.mode == "measure"}),
        matrix=Matrix(include=legs),
        accepted=accepted.regressions,
        accepted_changes=["*"] if request.event in _PAST_ACCEPTING else accepted.changes,
        author=request.author,
        author_can_write=request.author_can_write,
        approvals=accepted.approvals,
        commands=list(request.commands),
        queue_timeout=routes.queue_timeout,
        reductions=reductions.left_out,
        reduced_by=reductions.by,
        removed_targets=[] if request.event == "workflow_dispatch" else removed_targets(config, base),
        gate=_gate(policy.gate, request),
        aliases=config.aliases,
        dashboard_url=routes.history.dashboard_url,
        head=request.head,
        base=request.base,
        notes=[*understood, *reading.ignored[:_MAX_REMARKS], *warnings, *explained],
        warnings=warnings,
    )


def approve(config: Config, seen: PlanRequest, base: Config | None, label: str, by: str) -> Approval:
    """What a maintainer agreed to by adding the label. `seen` is the pull request as it stood then."""
    assert seen.head
    globs: list[str] = []
    reductions: list[str] = []
    try:
        globs = read_directives(seen.body, config, only=[label]).items(label)
        if label == ACCEPT_CHANGE:
            reductions = make_plan(config, seen, base).reductions
    except InputError:
        # What could not be read was not agreed to. The plan reports the mistake, or else what the label lacks.
        pass
    return Approval(label=label, by=by, head=seen.head, globs=globs, reductions=reductions)


def _standing(config: Config, request: PlanRequest, chosen: Sequence[Demand]) -> list[Demand]:
    reason = "it has a finding on this commit"
    wanted = []
    for standing in request.standing:
        if standing.name in config.work:
            wanted.append(Demand(standing.name, reason, mode=standing.mode, models=standing.models))
    return demands.unmet(wanted, chosen)


def _overruled(choice: Choice, standing: Sequence[Demand], reading: Reading, config: Config) -> list[str]:
    """Why things are in the plan that the request leaves out."""
    warnings = []
    if choice.insisted:
        origins = ", ".join(directive.origin for directive in subtracting(reading, config)[:_MAX_REMARKS])
        warnings.append(
            f"The author has no write access, so what labels ask for ({_names(choice.insisted)}) runs in full "
            f"despite {origins}."
        )
    if standing:
        warnings.append(
            f"Withdrawing a request does not withdraw what it found on this commit, so the check still covers "
            f"{_names(standing)}. A push starts afresh."
        )
    return warnings


def _names(wanted: Sequence[Demand]) -> str:
    return ", ".join(sorted({demand.name for demand in wanted}))


def _legs(chosen: Sequence[Demand], router: Router) -> list[Leg]:
    legs = []
    for name in router.head.targets:
        for mode in _VERBS:
            models = _models(chosen, name, mode)
            if models is None:
                continue
            legs += router.legs(name, mode, models)
            if mode == "measure" and not models:  # Timing every model validates and compiles them too.
                break
        if len(legs) > MAX_LEGS:
            raise InputError(
                f"The plan has at least {len(legs)} matrix jobs, and GitHub allows {MAX_LEGS}. "
                f"Ask for fewer targets, or lower their shards in {CONFIG_NAME}."
            )
    return legs


def _models(chosen: Sequence[Demand], target: str, mode: Mode) -> list[str] | None:
    """The globs that narrow this work. It is empty for all models, and None if nothing asks for the work."""
    globs: set[str] = set()
    for demand in chosen:
        if (demand.name, demand.mode) != (target, mode):
            continue
        if not demand.models:
            return []
        globs.update(demand.models)
    return sorted(globs) or None


def _unrouted(legs: Sequence[Leg], reading: Reading, routes: Config) -> Iterator[str]:
    why = f"a fork's routing comes from base's {CONFIG_NAME}, which lacks it"
    for name in sorted({leg.target for leg in legs}):
        if name not in routes.targets:
            yield f"{name} runs on {HOSTED[0]}: {why}."
    for name in reading.items("runner-env"):
        if name not in routes.runner_envs:
            yield f"Ignored runner-env {name}: {why}."


def _gate(policy: GatePolicy, request: PlanRequest) -> GatePolicy:
    if request.event not in _PAST_ACCEPTING:
        return policy
    return policy.model_copy(update={"fail_on": [cause for cause in policy.fail_on if cause != "regression"]})


def _explain(config: Config, chosen: Sequence[Demand], legs: Sequence[Leg], why_not: dict[str, str]) -> list[str]:
    reasons: dict[str, dict[str, str]] = {name: {} for name in config.work}
    planned = {(leg.target, leg.mode) for leg in legs}
    for demand in chosen:
        if demand.name in config.jobs:
            reasons[demand.name].setdefault("runs", demand.reason)
        elif (demand.name, demand.mode) in planned:
            reasons[demand.name].setdefault(_VERBS[demand.mode], demand.reason)
    notes = []
    for name, by_verb in reasons.items():
        if not by_verb:
            notes.append(f"{name} does not run: {why_not[name]}.")
        for verb, reason in by_verb.items():
            notes.append(f"{name} {verb}: {reason}.")
    return notes
