"""Whether the config's targets have models, and whether all that it allows can be planned."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.api import registry
from abreast.api.benchmark import AnyBenchmark
from abreast.doctor.finding import Finding
from abreast.doctor.machine import has_own_environment
from abreast.doctor.patterns import hidden_models, idle_patterns
from abreast.github.labels import MAX_NAME
from abreast.plan.demands import LABEL_PREFIX
from abreast.plan.directives import KEYS, canonical
from abreast.plan.planner import make_plan
from abreast.plan.request import PlanRequest
from abreast.schema.errors import InputError
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPT_REGRESSION
from abreast.schema.settings.config import ALL, COMP_STATS, CONFIG_NAME, Config
from abreast.suite.expand import expand, wrong_names
from abreast.suite.find import find_models
from abreast.suite.listing import idle_globs


def check_config(config: Config, root: Path) -> Iterator[Finding]:
    yield Finding("ok", f"{CONFIG_NAME} is valid.")
    if not config.targets:
        yield Finding("warning", "There is no target, so no model will run. Add a [targets.NAME] table.")
    for check in (_models(config, root), idle_patterns(config, root), hidden_models(config, root), _plans(config)):
        try:
            yield from check
        except InputError as error:
            yield Finding("error", str(error))
    for name, rule in config.rules.items():
        if rule.opt_out and canonical(rule.opt_out) in KEYS:
            yield Finding("error", f"rules.{name}.opt-out: {rule.opt_out} is a directive already. Choose another.")
    for name in config.benchmark_names:
        if len(LABEL_PREFIX + name) > MAX_NAME:
            yield Finding("warning", f"{LABEL_PREFIX}{name} is too long for a label. Give it a preset, or rename it.")


def labels_for(config: Config) -> dict[str, str]:
    """Their names and descriptions."""
    labels = {
        ACCEPT_REGRESSION: "The regressions that the description accepts are intended",
        ACCEPT_CHANGE: "What this commit removes, loosens or leaves out is intended",
    }
    for name in config.benchmark_names:
        if name == COMP_STATS:
            description = "Compare compile statistics"
        elif name == ALL:
            description = "Benchmark every target"
        else:
            description = f"Benchmark {', '.join(config.targets_in(name))}"
        labels[LABEL_PREFIX + name] = description
    if not any(target.compiles for target in config.targets.values()):
        del labels[LABEL_PREFIX + COMP_STATS]
    return {name: text for name, text in labels.items() if len(name) <= MAX_NAME}


def _models(config: Config, root: Path) -> Iterator[Finding]:
    models = find_models(config, root)
    for problem in wrong_names(config, models):
        yield Finding("error", problem)
    for name, target in config.targets.items():
        benchmarks = expand(config, name, models, root, ())
        cases = len({(each.model, each.case) for each in benchmarks})
        if not benchmarks:
            yield Finding(
                "error", f"{name} has no model. Add a suite that {target.engine} can load, or widen its models."
            )
        elif cases < target.shards:
            yield Finding("warning", f"{name} has {target.shards} shards for {cases} cases. Lower its shards.")
        else:
            noun = "benchmark" if len(benchmarks) == 1 else "benchmarks"
            yield Finding("ok", f"{name} has {len(benchmarks)} {noun}.")
        for problem in idle_globs(config, name, benchmarks, models):
            yield Finding("error", problem)
        yield from _extras(config, name, benchmarks)


def _extras(config: Config, name: str, benchmarks: Sequence[AnyBenchmark]) -> Iterator[Finding]:
    """A model that runs on a laptop fails in the workflow if the target does not install its packages."""
    target = config.target(name)
    if target.extras is None:
        return
    installed: set[str] = set(target.extras)
    if "models" in installed:
        installed.add("torch")
    under_test = {needed.extra for needed in registry.engine(target.engine).requires if needed.extra}
    needs: dict[str, str] = {}
    for benchmark in benchmarks:
        needs |= dict.fromkeys(filter(None, [*under_test, benchmark.source.extra]), benchmark.model)
    for extra in sorted(needs.keys() - installed):
        fix = f'Add "{extra}" to the target\'s extras.'
        if not has_own_environment(config, target):
            yield Finding("error", f"{name}: the workflow cannot run {needs[extra]}. {fix}")
        elif extra not in under_test:
            yield Finding("warning", f"{name}: {needs[extra]} needs packages that a side may not install. {fix}")


def _plans(config: Config) -> Iterator[Finding]:
    for request in (PlanRequest(), PlanRequest(event="schedule")):
        make_plan(config, request)
    try:
        make_plan(config, PlanRequest(body=f"ci-extra: {ALL}"))
    except InputError as error:
        yield Finding("warning", f"No pull request can ask for {ALL}. {error}")
