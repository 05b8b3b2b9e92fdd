"""From a request to a plan, with a reason for everything that runs or does not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from abreast.plan import asks
from abreast.plan.asks import Ask, Force
from abreast.plan.directives import Reading, read_directives
from abreast.plan.paths import significant
from abreast.plan.request import Request
from abreast.plan.routing import Router
from abreast.schema.config import CONFIG_NAME, DEFAULT, HOSTED, MAX_LEGS, Config, Job
from abreast.schema.errors import InputError
from abreast.schema.gate import GatePolicy
from abreast.schema.plan import TRUSTED_EVENTS, Leg, Matrix, Plan
from abreast.schema.records import Mode

ACCEPT = "accept-regression"

_CONFLICTS = [
    ("skip-ci", "ci-exactly"),
    ("skip-ci", "ci-extra"),
    ("skip-ci", "ci-skip"),
    ("ci-exactly", "ci-extra"),
    ("ci-exactly", "ci-skip"),
]
_VERBS: dict[Mode, str] = {"measure": "is timed", "validate": "is validated", "compile": "is compiled"}
_MAX_REMARKS = 20


def make_plan(config: Config, request: Request, base: Config | None = None) -> Plan:
    """`config` is head's, and selects what runs. Base's, if any, holds the gate's policy and a fork's routes."""
    if request.event not in ("pull_request", "workflow_dispatch"):
        request = replace(request, body="", labels=())
    dispatched = request.event == "workflow_dispatch"  # Its inputs say what runs, even on a pull request.
    reading = read_directives(request.body, config, only=ACCEPT if dispatched else None)
    accepted, refusals = acceptances(reading, request)
    if dispatched:
        request = replace(request, labels=())
    _refuse_conflicts(reading)

    chosen, why_not = _choose(config, request, reading)
    policy = base or config
    routes = (base or Config()) if request.fork else config
    legs = _legs(chosen, Router(config, policy, routes, reading.items("runner-env")))
    warnings = [*reading.doubtful[:_MAX_REMARKS], *refusals, *_unrouted(legs, reading, routes)]
    if not config.work:
        warnings.append(f"{CONFIG_NAME} has no job and no target, so nothing can run.")
    understood = [f"Read {each.origin}: {', '.join(each.items) or 'yes'}" for each in reading.directives]
    validated = {leg.target for leg in legs if leg.mode == "validate"}
    return Plan(
        jobs=sorted(validated | {ask.name for ask in chosen if ask.name in config.jobs}),
        benchmarks=sorted({leg.target for leg in legs if leg.mode == "measure"}),
        matrix=Matrix(include=legs),
        accepted=accepted,
        gate=_gate(policy.gate, request),
        aliases=config.aliases,
        dashboard_url=(routes if request.fork else config).history.dashboard_url,
        head=request.head,
        base=request.base,
        notes=[*understood, *reading.ignored[:_MAX_REMARKS], *warnings, *_explain(config, chosen, legs, why_not)],
        warnings=warnings,
    )


def acceptances(reading: Reading, request: Request) -> tuple[list[str], list[str]]:
    """The globs of the accepted regressions, and why any wish to accept some was not granted."""
    globs, labelled = reading.items(ACCEPT), ACCEPT in (label.lower() for label in request.labels)
    if globs and not (request.author_can_write or labelled):
        return [], [f"{ACCEPT} is not in force: the author has no write access, so it needs the label {ACCEPT} too."]
    if labelled and not globs:
        return [], [f'The label {ACCEPT} accepts nothing alone. Add the line "{ACCEPT}: GLOB" to the description.']
    return globs, []


def _refuse_conflicts(reading: Reading) -> None:
    for one, other in _CONFLICTS:
        if (first := reading.of(one)) and (second := reading.of(other)):
            raise InputError(f"{first[0].origin} contradicts {second[0].origin}. Keep either {one} or {other}.")


def _choose(config: Config, request: Request, reading: Reading) -> tuple[list[Ask], dict[str, str]]:
    """What runs, and for everything else why it does not."""
    if skip := reading.of("skip-ci"):
        return [], dict.fromkeys(config.work, f"{skip[0].origin} skips everything")
    why_not = {name: _not_due(job, request) for name, job in config.work.items()}

    changed = significant(request.changed or [], config)
    automatic = list(asks.of_event(request.event, changed, request.changed_more, config))
    if request.event == "pull_request":
        automatic += asks.of_rules(request, reading, config)
    if request.changed and not (changed or request.changed_more) and request.event in ("pull_request", "merge_group"):
        why_not |= {ask.name: "only skip-paths changed" for ask in automatic}
        automatic = []
    if exactly := reading.of("ci-exactly"):
        why_not = dict.fromkeys(config.work, f"{exactly[0].origin} leaves it out")
        automatic = [ask for ask in automatic if ask.mode != "validate"]

    wanted = [*asks.of_people(request, reading, config), *automatic]
    for directive in reading.of("ci-exactly", "ci-extra"):
        wanted += asks.for_jobs(directive.items, directive.origin, config)
    models = [*reading.items("benchmark-models"), *request.models]
    if (models or request.event == "workflow_dispatch") and all(ask.mode == "validate" for ask in wanted):
        wanted += asks.for_benchmarks([DEFAULT], "a request that names no target", config)
    wanted = [ask if ask.models or ask.mode == "validate" else replace(ask, models=models) for ask in _distinct(wanted)]

    skips = [ask for each in reading.of("ci-skip") for ask in asks.for_jobs(each.items, each.origin, config)]
    kept, skipped = _apply_skips(wanted, skips, config)
    needed = [Ask(name, f"{ask.name} needs it") for ask in kept for name in config.needed_by(ask.name)]
    return [*kept, *needed], why_not | skipped


def _distinct(wanted: Iterable[Ask]) -> list[Ask]:
    """The first to ask for a thing gives the reason for it."""
    first: dict[object, Ask] = {}
    for ask in wanted:
        first.setdefault((ask.name, ask.mode, ask.force, *ask.models), ask)
    return list(first.values())


def _apply_skips(wanted: Iterable[Ask], skips: Iterable[Ask], config: Config) -> tuple[list[Ask], dict[str, str]]:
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


def _not_due(job: Job, request: Request) -> str:
    if job.when == "request" or request.event == "workflow_dispatch":
        reason = "nothing asks for it"
    else:
        reason = f'it has when = "{job.when}"'
    return f"{reason}, and none of its paths changed" if job.paths and request.changed else reason


def _legs(chosen: Sequence[Ask], router: Router) -> list[Leg]:
    legs = []
    for name in router.head.targets:
        globs = {mode: [ask.models for ask in chosen if (ask.name, ask.mode) == (name, mode)] for mode in _VERBS}
        timed_in_full = not all(globs["measure"])
        for mode, wishes in globs.items():
            # Timing validates and compiles too.
            if wishes and (mode == "measure" or not timed_in_full):
                legs += router.legs(name, mode, sorted(set().union(*wishes)) if all(wishes) else [])
        if len(legs) > MAX_LEGS:
            raise InputError(
                f"The plan has at least {len(legs)} matrix jobs, and GitHub allows {MAX_LEGS}. "
                f"Ask for fewer targets, or lower their shards in {CONFIG_NAME}."
            )
    return legs


def _unrouted(legs: Sequence[Leg], reading: Reading, routes: Config) -> list[str]:
    why = f"a fork's routing comes from base's {CONFIG_NAME}, which lacks it"
    return [
        *(f"{name} runs on {HOSTED[0]}: {why}." for name in sorted({leg.target for leg in legs} - {*routes.targets})),
        *(
            f"Ignored runner-env {name}: {why}."
            for name in reading.items("runner-env")
            if name not in routes.runner_envs
        ),
    ]


def _gate(policy: GatePolicy, request: Request) -> GatePolicy:
    if request.event not in TRUSTED_EVENTS:
        return policy
    # Nobody can accept a regression after the merge, so one that was intended would turn the branch red.
    return policy.model_copy(update={"fail_on": [cause for cause in policy.fail_on if cause != "regression"]})


def _explain(config: Config, chosen: Sequence[Ask], legs: Sequence[Leg], why_not: dict[str, str]) -> list[str]:
    reasons: dict[str, dict[str, str]] = {name: {} for name in config.work}
    planned = {(leg.target, leg.mode) for leg in legs}
    for ask in chosen:
        if ask.name in config.jobs:
            reasons[ask.name].setdefault("runs", ask.reason)
        elif (ask.name, ask.mode) in planned:
            reasons[ask.name].setdefault(_VERBS[ask.mode], ask.reason)
    return [
        f"{name} {verb}: {reason}."
        for name, verbs in reasons.items()
        for verb, reason in (verbs or {"does not run": why_not[name]}).items()
    ]
