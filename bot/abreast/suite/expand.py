"""Models × cases × a target's variants → benchmarks. Pure."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from abreast.schema.config import CONFIG_NAME, Config
from abreast.schema.errors import InputError, suggestion
from abreast.schema.model import Options
from abreast.schema.names import matches
from abreast.schema.records import parse
from abreast.schema.variants import Variant
from abreast.suite import layers
from abreast.suite.benchmark import SOURCES, Benchmark
from abreast.suite.find import MODEL_NAME, FoundModel
from abreast.suite.iree_flags import compile_flags

MAX_VARIANTS = 1024
MAX_BENCHMARKS = 50_000

_AXES = [name.replace("_", "-") for name in Variant.model_fields]
_METRICS = (
    "latency",
    "peak-memory",
    "peak-device-memory",
    "compile-time",
    "binary-size",
    "dispatch-count",
    "transient-memory",
)
_TORCH_ONLY = ("mode", "precision", "channels-last", "compiler", "kernels")


def expand(
    config: Config, name: str, models: Sequence[FoundModel], root: Path, settings: Sequence[str] = ()
) -> list[Benchmark]:
    """Every benchmark of the named target."""
    target, overrides = config.target(name), layers.of_settings(settings)
    every = (one for found in models for one in _of_model(config, name, found, root, overrides))
    benchmarks = list(itertools.islice(every, MAX_BENCHMARKS + 1))
    if len(benchmarks) > MAX_BENCHMARKS:
        raise InputError(
            f"{CONFIG_NAME}: [targets.{name}] makes more benchmarks than the limit of {MAX_BENCHMARKS}. "
            "Give it fewer variants, or the models fewer cases."
        )
    if target.models is None:
        return [one for one in benchmarks if "large" not in one.options.tags]
    return [one for one in benchmarks if matches(target.models, one.id, one.model, one.options.tags)]


def check_names(config: Config, models: Sequence[FoundModel]) -> None:
    """A misspelt model or target in abreast.toml would otherwise be passed over in silence."""
    if problems := list(wrong_names(config, models)):
        raise InputError("\n".join(problems))


def wrong_names(config: Config, models: Sequence[FoundModel]) -> Iterator[str]:
    names = [found.name for found in models]
    for glob, patch in config.models.items():
        for target in (target for target in patch.on.target if target not in config.targets):
            fix = suggestion(target, config.targets)
            yield f"{CONFIG_NAME}: [models.{glob}.on.target.{target}] names no target. {fix}"
        if not any(fnmatchcase(name, glob) for name in names):
            yield f"{CONFIG_NAME}: [models.{glob}] names no model. {suggestion(glob, names)}"


def _of_model(config: Config, name: str, found: FoundModel, root: Path, overrides: layers.Table) -> Iterator[Benchmark]:
    target, origin = config.targets[name], found.folder / MODEL_NAME
    own = layers.applying(found.model, name, target)
    patches = [patch for glob, patch in config.models.items() if fnmatchcase(found.name, glob)]
    added = [layer for patch in patches for layer in layers.applying(patch, name, target)]
    cases = dict.fromkeys([case for model in (found.model, *patches) for case in model.cases] or ["default"])
    for case in (case for layer in (*own, *added) for case in layer.cases if case not in cases):
        raise InputError(f'{origin}: [on] names the case "{case}", which [cases] lacks. {suggestion(case, cases)}')
    named_variants: list[str | None] = [*target.variants] or [None]
    for case, named in itertools.product(cases, named_variants):
        of_target = layers.of_target(target, named)
        patched = map(layers.from_config, layers.of_case(added, case))
        table = layers.merge([of_target, *layers.of_case(own, case), *patched, overrides])
        source = _source(table, origin)
        if target.engine not in SOURCES[source]:
            continue
        for key in (key for key in _TORCH_ONLY if key in table and target.engine != "torch"):
            place = f"{CONFIG_NAME}: [targets.{name}]" if key in of_target else f"{origin}:"
            raise InputError(f'{place} "{key}" is an option of PyTorch alone. Move it under [on.engine.torch].')
        options = parse(Options, {key: value for key, value in table.items() if key not in _AXES}, origin)
        for metric in table.get("min-effect", {}) if target.engine != "command" else []:
            if metric not in _METRICS:
                raise InputError(f'{origin}: min-effect names no metric "{metric}". {suggestion(metric, _METRICS)}')
        for point in _points(table, options, len(named_variants), origin):
            labels = {key: _label(point[key]) for key in point if key in of_target or isinstance(table[key], list)}
            labels |= {} if named is None else {"variant": named}
            variant = parse(Variant, point, origin)
            yield _with_flags(
                Benchmark(
                    found.name, case, name, labels, target.engine, target.device, source, found.folder, root, variant,
                    options,
                )
            )  # fmt: skip


def _with_flags(benchmark: Benchmark) -> Benchmark:
    if benchmark.engine != "iree":
        return benchmark
    return replace(benchmark, options=benchmark.options.model_copy(update={"compile_flags": compile_flags(benchmark)}))


def _source(table: layers.Table, origin: Path) -> str:
    given = [key for key in SOURCES if key in table]
    if len(given) != 1:
        found = f"it has {' and '.join(given)}" if given else "it does not say what the model is"
        raise InputError(f"{origin}: {found}. Set exactly one of {', '.join(SOURCES)}.")
    return given[0]


def _points(table: layers.Table, options: Options, named_variants: int, origin: Path) -> list[layers.Table]:
    axes = {key: table[key] if isinstance(table[key], list) else [table[key]] for key in _AXES if key in table}
    for key in (key for key, values in axes.items() if not values):
        raise InputError(f'{origin}: "{key}" is an empty list, so nothing would run. Give it a value.')
    for key in (key for rule in options.exclude for key in rule if key not in _AXES):
        raise InputError(f'{origin}: exclude names "{key}", which is no axis. {suggestion(key, _AXES)}')
    if (count := named_variants * math.prod(map(len, axes.values()))) > MAX_VARIANTS:
        raise InputError(f"{origin}: its axes make {count} variants, over the limit of {MAX_VARIANTS}. Shorten them.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*map(dict.fromkeys, axes.values()))]
    defaults = Variant().model_dump()
    return [
        point for point in points if not any(rule.items() <= (defaults | point).items() for rule in options.exclude)
    ]


def _label(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
