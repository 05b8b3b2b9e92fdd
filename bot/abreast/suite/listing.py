"""A repository's benchmarks, with the options that result from all the layers."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.schema.config import ALL, COMP_STATS, CONFIG_NAME, read_config
from abreast.schema.errors import InputError, suggestion
from abreast.schema.names import matches
from abreast.suite.benchmark import Benchmark
from abreast.suite.expand import check_names, expand
from abreast.suite.find import find_models
from abreast.suite.select import narrowed


def benchmarks(root: Path, targets: Sequence[str], globs: Sequence[str], settings: Sequence[str]) -> list[Benchmark]:
    config = read_config(root / CONFIG_NAME)
    models = find_models(config, root)
    check_names(config, models)
    names = dict.fromkeys(name for asked in targets or [ALL] for name in config.targets_in(asked) if name != COMP_STATS)
    found = [one for name in names for one in expand(config, name, models, root, settings)]
    for glob in globs:
        if not any(matches([glob], one.id, one.model, one.options.tags) for one in found):
            exists = any(matches([glob], "", one.name, one.model.tags) for one in models)
            fix = "Name it in a target's `models`." if exists else suggestion(glob, {one.model for one in found})
            raise InputError(f'--model: "{glob}" matches no benchmark. {fix}')
    return narrowed(found, globs)


def as_text(found: Sequence[Benchmark]) -> str:
    return "\n".join(line for one in found for line in (one.id, *(f"  {key}: {text}" for key, text in _details(one))))


def as_json(found: Sequence[Benchmark]) -> str:
    listed = [
        {"id": one.id, "model": one.model, "case": one.case, "target": one.target, "variant": one.labels}
        | {"engine": one.engine, "device": one.device, "options": one.options.written() | one.variant.written()}
        for one in found
    ]
    return json.dumps({"format": 1, "benchmarks": listed}, indent=2)


def _details(one: Benchmark) -> Iterator[tuple[str, str]]:
    options, compiles = one.options, one.engine == "iree"
    spec = options.tuning_spec if compiles else None
    details = {
        "tags": ", ".join(options.tags),
        "compile-flags": shlex.join(options.compile_flags) * compiles,
        **{f"compile-flags of {part.name}": shlex.join(part.compile_flags) for part in options.modules or []},
        "tuning-spec": spec if spec is None or isinstance(spec, str) else spec.url,
        "run-flags": shlex.join(options.run_flags),
        "env": shlex.join(f"{name}={value}" for name, value in options.env.items()),
        "golden": ", ".join(f"{name} {value}" for name, value in options.golden.written().items()),
        "xfail": options.xfail and f"at {options.xfail.stage}: {options.xfail.reason}",
        "skip": options.skip,
    }
    yield from ((key, text) for key, text in details.items() if text)
