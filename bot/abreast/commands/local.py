"""`abreast try`: the whole pipeline in a git repository, on what this machine can run."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abreast import cache, terminal
from abreast.actions.leg import run_leg
from abreast.cache import places
from abreast.commands.working_tree import copy_sides
from abreast.compare.judge import judge
from abreast.git import Repository
from abreast.plan.directives import read_directives
from abreast.plan.planner import make_plan
from abreast.plan.request import PlanRequest
from abreast.run.preparation import MissingDeviceError
from abreast.run.request import Explain, RunRequest
from abreast.schema.errors import AbreastError, InputError
from abreast.schema.plan import Leg, Matrix, Plan
from abreast.schema.report import Report
from abreast.schema.results import Results, read_results
from abreast.schema.settings.config import CONFIG_NAME, DEFAULT, Config, read_config
from abreast.sides.checkout import Checkout

_USUAL_BASES = ("origin/HEAD", "main", "master", "HEAD")


@dataclass(frozen=True)
class TryRequest:
    request: PlanRequest
    base: str | None = None
    settings: Sequence[str] = ()
    time_identical: bool = False
    accept_change: Sequence[str] = ()  # Globs, as the directive takes them.
    out: Path | None = None  # A folder to keep the results files in.
    explain: Explain = "findings"


def try_here(folder: Path, options: TryRequest) -> Report:
    repository = Repository.around(folder)
    config = read_config(repository.root / CONFIG_NAME)
    base = _base(repository, options.base)
    with cache.scratch() as home:
        copies = copy_sides(repository, config, base, options.settings, home)
        try:
            report = _try(copies.repository, copies.config, copies.sides, options, home)
        except InputError as error:
            # The file to mend is the one in the working tree.
            raise InputError(str(error).replace(f"{home / 'head'}/", "")) from None
        finally:
            _keep_failures(home)
    if copies.are_the_same:
        terminal.log("Head and base are the same commit. Edit a file, or give `--base HEAD~1` for the last commit.")
    return report


def _try(repository: Repository, config: Config, sides: dict[str, Checkout], options: TryRequest, home: Path) -> Report:
    head, base = sides["head"].commit, sides["base"].commit if "base" in sides else None
    changed = repository.changed(base, head) if base and head else None
    plan = _plan(config, replace(options.request, head=head, base=base, changed=changed or None), sides.get("base"))
    legs, results, warnings = [], [], list(plan.warnings)
    for number, leg in enumerate(plan.legs):
        own = _with_wheels(sides, config, leg, repository, home / f"wheels-{number}")
        request = RunRequest(
            target=leg.target,
            head=own["head"],
            base=own.get("base"),
            out=(options.out or home) / f"{leg.target}-{leg.mode}.json",
            mode=leg.mode,
            settings=options.settings,
            time_identical=options.time_identical,
            accepted_changes=[*plan.accepted_changes, *options.accept_change],
            explain=options.explain,
        )
        for found in _run(request, plan, config, repository, warnings):
            results.append(found)
            legs.append(leg.model_copy(update={"mode": found.mode}))
    accepted = [*plan.accepted_changes, *options.accept_change]
    plan = plan.model_copy(update={"matrix": Matrix(include=legs), "warnings": warnings, "accepted_changes": accepted})
    return judge(results, plan)


def _keep_failures(home: Path) -> None:
    """The comment's lines that repeat a failure need its files, so the last run's outlive the scratch folder."""
    if folders := list(home.glob("*-failures")):
        kept = places.root() / "last-failures"
        places.remove(kept)
        places.make_folder(kept)
        for folder in folders:
            shutil.move(folder, kept / folder.name)
        terminal.log(f"The files and profiles to work from are in {kept}")


def _base(repository: Repository, ref: str | None) -> str | None:
    """Where this branch left the base. What the base has done since is not this change's doing."""
    tips = [repository.resolve(ref)] if ref else map(repository.find, _USUAL_BASES)
    for tip in tips:
        if tip:
            return repository.ask("merge-base", tip, "HEAD") or tip
    return None


def _plan(config: Config, request: PlanRequest, base: Checkout | None) -> Plan:
    try:
        before = read_config(base.path / CONFIG_NAME) if base else None
    except InputError:
        before = None  # The run says why base has no usable config.
    if request.targets or request.models:
        config = _only_on_request(config)
        if before:
            before = _only_on_request(before)
    plan = make_plan(config, request, before)
    held_back = read_directives(request.body, config).of("skip-ci", "ci-exactly")
    # A target with `always-time` is timed without anyone's asking.
    asked = make_plan(_with_targets(config, always_time=False), request).legs
    if not held_back and all(leg.mode == "validate" for leg in asked):
        plan = make_plan(config, replace(request, targets=[DEFAULT]), before)
    # One machine gains nothing from shards.
    whole = [leg.model_copy(update={"shard": "1/1"}) for leg in plan.legs if leg.shard.startswith("1/")]
    return plan.model_copy(update={"matrix": Matrix(include=whole)})


def _only_on_request(config: Config) -> Config:
    """Whoever names a target or a model is not waiting for all that a pull request validates unasked."""
    return _with_targets(config, when="request", paths=[])


def _with_targets(config: Config, **keys: object) -> Config:
    targets = {name: target.model_copy(update=keys) for name, target in config.targets.items()}
    return config.model_copy(update={"targets": targets})


def _with_wheels(
    sides: dict[str, Checkout], config: Config, leg: Leg, repository: Repository, home: Path
) -> dict[str, Checkout]:
    target = config.target(leg.target)
    if (source := target.wheels or config.wheels) is None:
        return sides

    from abreast.actions.wheels import fetch_wheels

    def with_wheels(name: str) -> Checkout:
        note = fetch_wheels(source, repository, str(sides[name].commit), home / name)
        return replace(sides[name], wheels=home / name, note=note)

    sides = sides | {"head": with_wheels("head")}
    if "base" not in sides or target.base == "history":
        return sides
    try:
        return sides | {"base": with_wheels("base")}
    except AbreastError as error:
        if leg.mode != "validate":
            raise
        # Validating needs base only if head fails. With an empty folder base then fails too, and the note says why.
        return sides | {"base": replace(sides["base"], wheels=home / "base", note=str(error))}


def _run(request: RunRequest, plan: Plan, config: Config, repository: Repository, warnings: list[str]) -> list[Results]:
    """Without the target's device its job fails, and says why. IREE then still compiles for it."""
    try:
        return [run_leg(request, plan, repository)]
    except MissingDeviceError as error:
        terminal.log(str(error))
    failed = read_results(request.out)
    modes = [leg.mode for leg in plan.legs if leg.target == request.target]
    # Its last job alone compiles, so that no benchmark gets two results.
    if not config.target(request.target).compiles or "compile" in modes or request.mode != modes[-1]:
        return [failed]
    warnings.append(f"{request.target} is only compiled, since this machine lacks its device.")
    assert failed.manifest is not None
    out = request.out.with_name(f"{request.target}-compile.json")
    compiling = replace(request, mode="compile", models=failed.manifest.models, share=1 / len(plan.legs), out=out)
    return [failed, run_leg(compiling, None, repository)]
