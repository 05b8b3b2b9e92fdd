"""Models × cases × a target's variants → benchmarks."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from abreast.api import Engine, Source, TorchProgram, registry
from abreast.api.benchmark import AnyBenchmark, Benchmark
from abreast.schema import plugins
from abreast.schema.errors import InputError, suggestion
from abreast.schema.names import matches
from abreast.schema.records import parse
from abreast.schema.report import LATENCIES
from abreast.schema.settings.config import CONFIG_NAME, Config
from abreast.schema.settings.model import MODEL_NAME, Layer, Model, Options
from abreast.schema.settings.variants import Variant
from abreast.sources import SOURCES
from abreast.suite import layers
from abreast.suite.cores import threads_for_all
from abreast.suite.layout import ForTarget, FoundModel

MAX_VARIANTS = 1024
MAX_BENCHMARKS = 50_000

_AXES = [name.replace("_", "-") for name in Variant.model_fields]
_METRICS = (
    *LATENCIES,
    "peak-memory",
    "peak-device-memory",
    "compile-time",
    "binary-size",
    "dispatch-count",
    "transient-memory",
)


@dataclass(frozen=True)
class _Form:
    """A target, or one of its named variants."""

    variant: str | None
    table: layers.Table
    conditions: list[tuple[str, ...]]
    native: ForTarget
    fixed: layers.Table  # The keys that only a target may set.


@dataclass(frozen=True)
class _Stack:
    """A model's layers on one form of a target."""

    form: _Form
    own: list[Layer]
    added: list[Layer]  # From abreast.toml.
    by_its_name: list[Layer]  # Those of them that are for this model alone.


def expand(
    config: Config, name: str, models: Sequence[FoundModel], root: Path, settings: Sequence[str] = ()
) -> list[AnyBenchmark]:
    """Every benchmark of the named target."""
    target, overrides = config.target(name), layers.of_settings(settings)
    variants: list[str | None] = [*target.variants] or [None]
    forms = [_form(config, name, variant, models, root, overrides) for variant in variants]
    every = itertools.chain.from_iterable(_of_model(config, name, found, root, forms, overrides) for found in models)
    benchmarks = list(itertools.islice(every, MAX_BENCHMARKS + 1))
    if len(benchmarks) > MAX_BENCHMARKS:
        raise InputError(
            f"{CONFIG_NAME}: [targets.{name}] makes more benchmarks than the limit of {MAX_BENCHMARKS}. "
            "Give it fewer variants, or the models fewer cases."
        )
    if target.models is None:
        return [benchmark for benchmark in benchmarks if "large" not in benchmark.options.tags]
    return [
        benchmark
        for benchmark in benchmarks
        if matches(target.models, benchmark.id, benchmark.model, benchmark.options.tags)
    ]


def check_names(config: Config, models: Sequence[FoundModel]) -> None:
    """A misspelt model or target in abreast.toml would otherwise be passed over in silence."""
    if problems := list(wrong_names(config, models)):
        raise InputError("\n".join(problems))


def wrong_names(config: Config, models: Sequence[FoundModel]) -> Iterator[str]:
    names = [found.name for found in models]
    for glob, patch in config.models.items():
        for target in sorted(patch.on.target.keys() - config.targets.keys()):
            fix = suggestion(target, config.targets)
            yield f"{CONFIG_NAME}: [models.{glob}.on.target.{target}] names no target. {fix}"
        if not any(fnmatchcase(name, glob) for name in names):
            yield f"{CONFIG_NAME}: [models.{glob}] names no model. {suggestion(glob, names)}"


def _form(
    config: Config, name: str, variant: str | None, models: Sequence[FoundModel], root: Path, overrides: layers.Table
) -> _Form:
    target = config.targets[name]
    table, layout = layers.of_target(target, variant), registry.engine(target.engine).layout()
    given = layers.merge([table, overrides])
    conditions = layers.conditions(target.engine, target.device, given.get("chip"), name)
    if layout is None:
        return _Form(variant, table, conditions, ForTarget(), {})
    try:
        native = layout.for_target(models, given, target.device, root)
    except InputError as error:
        raise InputError(f"{CONFIG_NAME}: [targets.{name}] {error}") from None
    return _Form(variant, table, conditions, native, {key: given.get(key) for key in layout.target_keys})


def _stacks(config: Config, found: FoundModel, patches: Sequence[Model], forms: Sequence[_Form]) -> Iterator[_Stack]:
    for form in forms:
        model = form.native.models.get(found.name, found.model)
        if model is None:
            continue
        added = [layer for patch in patches for layer in layers.applying(patch, form.conditions)]
        by_its_name = []
        if found.name in config.models:
            by_its_name = layers.applying(config.models[found.name], form.conditions)
        yield _Stack(form, layers.applying(model, form.conditions), added, by_its_name)


def _cases(models: Sequence[Model], stacks: Sequence[_Stack], origin: Path) -> list[str]:
    cases = dict.fromkeys([case for model in models for case in model.cases] or ["default"])
    for stack in stacks:
        for case in itertools.chain.from_iterable(layer.cases for layer in (*stack.own, *stack.added)):
            if case not in cases:
                fix = suggestion(case, cases)
                raise InputError(f'{origin}: [on] names the case "{case}", which [cases] lacks. {fix}')
    return list(cases)


def _of_model(
    config: Config, name: str, found: FoundModel, root: Path, forms: Sequence[_Form], overrides: layers.Table
) -> Iterator[AnyBenchmark]:
    target, origin = config.targets[name], found.folder if found.native else found.folder / MODEL_NAME
    engine = registry.engine(target.engine)
    patches = [patch for glob, patch in config.models.items() if fnmatchcase(found.name, glob)]
    stacks = list(_stacks(config, found, patches, forms))
    for case, stack in itertools.product(_cases([found.model, *patches], stacks, origin), stacks):
        form, of_target = stack.form, stack.form.table
        patched = map(layers.from_config, layers.of_case(stack.added, case))
        table = layers.merge([form.native.implied, of_target, *layers.of_case(stack.own, case), *patched, overrides])
        for key, value in form.fixed.items():
            if table.get(key) != value:
                raise InputError(f'{origin}: only a target can set "{key}". Move it to [targets.{name}].')
        source = SOURCES[_source(table, origin)]
        if set(engine.accepts).isdisjoint(source.formats):
            continue
        if table.get("compile-only") and not engine.compiles:
            continue
        _check_the_task(table, source, origin)
        if table.get("task") == "generate" and not engine.generates:
            continue
        own = layers.of_case([*stack.own, *stack.by_its_name], case)
        own_dims = {dim for layer in own for dim in layer.get("dims", {})}
        if own_dims and not source.takes_dims:
            raise InputError(f"{origin}: dims: only an ONNX or MLIR model has dynamic dimensions. Use `inputs`.")
        common, of_engine = _split(table, engine, of_target, f"{CONFIG_NAME}: [targets.{name}]", origin)
        options = parse(Options, {key: value for key, value in common.items() if key not in _AXES}, origin)
        if not engine.measures_itself:  # A driver names its own metrics.
            _check_metrics(table.get("min-effect", {}), origin)
        for point in _points(table, options, engine, len(forms), origin):
            labels = {key: _label(point[key]) for key in point if key in of_target or isinstance(table[key], list)}
            if form.variant is not None:
                labels["variant"] = form.variant
            if point.get("threads") == "all":
                point["threads"] = threads_for_all(point.get("instances", 1))
            benchmark = Benchmark(
                model=found.name,
                case=case,
                target=name,
                labels=labels,
                engine=engine,
                device=target.device,
                source=source,
                folder=found.folder,
                suite=found.suite,
                root=root,
                variant=parse(Variant, {key: value for key, value in point.items() if key in _AXES}, origin),
                options=options,
                settings=parse(
                    engine.Options, {key: point.get(key, value) for key, value in of_engine.items()}, origin
                ),
                shared_dims=frozenset(options.dims.keys() - own_dims),
            )
            yield replace(benchmark, settings=engine.configure(benchmark))


def _source(table: layers.Table, origin: Path) -> str:
    given = [key for key in SOURCES if key in table]
    if len(given) != 1:
        found = "it does not say what the model is"
        if given:
            found = f"it has {' and '.join(given)}"
        raise InputError(f"{origin}: {found}. Set exactly one of {', '.join(SOURCES)}.")
    return given[0]


def _check_the_task(table: layers.Table, source: Source, origin: Path) -> None:
    if table.get("task") != "generate":
        if stray := [key for key in ("prompt", "prompt-length", "new-tokens", "tokenizer") if key in table]:
            raise InputError(f'{origin}: "{stray[0]}" is for a model that generates. Add task = "generate".')
    elif source.formats[0] is not TorchProgram:
        raise InputError(f'{origin}: only a `huggingface` or `torch` model has task = "generate". Remove it.')
    elif len(given := [key for key in ("prompt", "prompt-length", "inputs") if key in table]) > 1:
        raise InputError(f'{origin}: "{given[0]}" and "{given[1]}" both give the prompt. Keep one.')
    elif "arguments" in table:
        raise InputError(f'{origin}: a model that generates takes no "arguments". Give its prompt in `inputs`.')
    elif table.get("golden", {}).get("latency") is not None:
        raise InputError(f"{origin}: golden.latency: a model that generates has no one latency to check. Remove it.")


def _split(
    table: layers.Table, engine: Engine[Any, Any], of_target: layers.Table, target_place: str, origin: Path
) -> tuple[layers.Table, layers.Table]:
    """The options that hold for every engine, and this engine's own. No benchmark carries another engine's."""
    common, own = {}, {}
    for key, value in table.items():
        owners = plugins.owners().get(key)
        if owners is None:
            common[key] = value
        elif engine.name in owners:
            own[key] = value
        elif key not in plugins.engine(owners[0]).Options.shared:
            place = target_place if key in of_target else f"{origin}:"
            raise InputError(
                f'{place} "{key}" is an option of the engine {owners[0]} alone. Move it under [on.engine.{owners[0]}].'
            )
    return common, own


def _check_metrics(min_effects: layers.Table, origin: Path) -> None:
    for metric in min_effects:
        if metric not in _METRICS:
            raise InputError(f'{origin}: min-effect names no metric "{metric}". {suggestion(metric, _METRICS)}')


def _points(
    table: layers.Table, options: Options, engine: Engine[Any, Any], named_variants: int, origin: Path
) -> list[layers.Table]:
    """Each combination of the axes' values that no rule excludes."""
    axes = {}
    for key in (*_AXES, *engine.Options.axes):
        if key in table:
            axes[key] = table[key] if isinstance(table[key], list) else [table[key]]
            if not axes[key]:
                raise InputError(f'{origin}: "{key}" is an empty list, so nothing would run. Give it a value.')
    if (count := named_variants * math.prod(map(len, axes.values()))) > MAX_VARIANTS:
        raise InputError(f"{origin}: its axes make {count} variants, over the limit of {MAX_VARIANTS}. Shorten them.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*map(dict.fromkeys, axes.values()))]
    for rule in options.exclude:
        defaults = _defaults(engine)
        for key in rule:
            if key not in defaults:
                raise InputError(f'{origin}: exclude names "{key}", which is no axis. {suggestion(key, defaults)}')
        points = [point for point in points if not rule.items() <= (defaults | point).items()]
    return points


def _defaults(engine: Engine[Any, Any]) -> layers.Table:
    """Of every axis. A model's rule may name an axis of another engine, on which it has the default here."""
    defaults = Variant().model_dump()
    for name in (*plugins.names(), engine.name):
        kind = plugins.engine(name).Options
        defaults |= {key: value for key, value in kind().model_dump().items() if key in kind.axes}
    return defaults


def _label(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
