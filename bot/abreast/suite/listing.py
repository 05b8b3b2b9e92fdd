"""A repository's benchmarks, with the options that result from all the layers."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import InputError, suggestion
from abreast.schema.names import matches
from abreast.schema.settings.config import ALL, COMP_STATS, CONFIG_NAME, Config, read_config
from abreast.suite.expand import expand, wrong_names
from abreast.suite.find import find_models
from abreast.suite.layout import FoundModel
from abreast.suite.select import narrowed, unmatched, unmatched_globs


@dataclass(frozen=True)
class Listing:
    benchmarks: list[AnyBenchmark]
    warnings: list[str]  # One for each glob of a target that selects nothing.
    errors: list[str]  # One for each other name or glob that matches nothing.


def survey(root: Path, targets: Sequence[str], globs: Sequence[str], settings: Sequence[str]) -> Listing:
    config = read_config(root / CONFIG_NAME)
    models = find_models(config, root)
    names: list[str] = []
    for asked in targets or [ALL]:
        names += [name for name in config.targets_in(asked) if name != COMP_STATS]
    found: list[AnyBenchmark] = []
    warnings: list[str] = []
    for name in dict.fromkeys(names):
        own = expand(config, name, models, root, settings)
        found += own
        warnings += idle_globs(config, name, own, models)
    errors = list(wrong_names(config, models))
    for glob in unmatched(globs, found):
        fix = suggestion(glob, {benchmark.model for benchmark in found})
        if _names_a_model(glob, models):
            fix = "Name it in a target's `models`."
        errors.append(f'--model: "{glob}" matches no benchmark. {fix}')
    return Listing(narrowed(found, globs), warnings, errors)


def benchmarks(root: Path, targets: Sequence[str], globs: Sequence[str], settings: Sequence[str]) -> list[AnyBenchmark]:
    listing = survey(root, targets, globs, settings)
    if listing.errors:
        raise InputError("\n".join(listing.errors))
    return listing.benchmarks


def idle_globs(config: Config, name: str, own: Sequence[AnyBenchmark], models: Sequence[FoundModel]) -> Iterator[str]:
    """A message for each glob of the target's `models` that matches none of its benchmarks."""
    target = config.target(name)
    for glob in unmatched_globs(target, own):
        fix = suggestion(glob, [model.name for model in models])
        if _names_a_model(glob, models):
            fix = f"The engine {target.engine} has no variant of that model to run. Remove the glob."
        yield f'{CONFIG_NAME}: [targets.{name}] models: "{glob}" matches no benchmark. {fix}'


def _names_a_model(glob: str, models: Sequence[FoundModel]) -> bool:
    return any(matches([glob], "", found.name, found.model.tags) for found in models)


def as_text(found: Sequence[AnyBenchmark]) -> str:
    lines = []
    for benchmark in found:
        lines.append(benchmark.id)
        lines += [f"  {key}: {text}" for key, text in _details(benchmark).items() if text]
    return "\n".join(lines)


def as_json(found: Sequence[AnyBenchmark]) -> str:
    listed = [
        {
            "id": benchmark.id,
            "model": benchmark.model,
            "case": benchmark.case,
            "target": benchmark.target,
            "variant": benchmark.labels,
            "engine": benchmark.engine.name,
            "device": benchmark.device,
            "options": benchmark.written(),
        }
        for benchmark in found
    ]
    return json.dumps({"format": 1, "benchmarks": listed}, indent=2)


def _details(benchmark: AnyBenchmark) -> dict[str, object]:
    options = benchmark.options
    details: dict[str, object] = {"tags": ", ".join(options.tags)}
    for key, value in benchmark.settings.written().items():
        if isinstance(value, list):
            details[key] = shlex.join(map(str, value))
        elif key not in benchmark.labels:  # The id shows those.
            details[key] = value.get("url", value) if isinstance(value, dict) else value
    for module in options.modules or []:
        details[f"compile-flags of {module.name}"] = shlex.join(module.compile_flags)
    details["run-flags"] = shlex.join(options.run_flags)
    details["env"] = shlex.join(f"{name}={value}" for name, value in options.env.items())
    details["golden"] = ", ".join(f"{name} {value}" for name, value in options.golden.written().items())
    if options.xfail:
        details["xfail"] = f"at {options.xfail.where}: {options.xfail.reason}"
    details["compile-only"] = options.compile_only and "true"
    details["skip"] = options.skip
    return details
