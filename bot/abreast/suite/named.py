"""The local paths that a config and its models name. They need not exist."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import InputError
from abreast.schema.settings.config import Config
from abreast.suite.expand import expand
from abreast.suite.fetch import named_files
from abreast.suite.find import find_models
from abreast.suite.folders import folders_in, is_model
from abreast.suite.layouts.operators import TABLE_NAME
from abreast.suite.values import stored_files

_WORD = re.compile(r"""[^\s"'`=:;,&|<>()@\0]+""")
_READ_BY_SETUP = (".sh", ".py", ".txt", ".whl")  # Its other words may name what it makes.


@dataclass
class Named:
    suites: set[Path] = field(default_factory=set)
    import_roots: set[Path] = field(default_factory=set)
    setup_files: set[Path] = field(default_factory=set)
    kernels: set[Path] = field(default_factory=set)
    model_folders: set[Path] = field(default_factory=set)  # Of the repository's own suites, where links lead.
    files: set[Path] = field(default_factory=set)  # A model's sources, weights, inputs and expected outputs.
    external_data: set[Path] = field(default_factory=set)  # Of ONNX models.
    words: set[Path] = field(default_factory=set)  # Of commands, flags, `env` and `args`, read as paths.


def named_by(config: Config, root: Path, settings: Sequence[str]) -> Named:
    """A mistake in a model or a target leaves its paths out. The run of that target then reports it."""
    named = Named()
    for target in config.targets.values():
        named.import_roots.update(root / path for path in target.python_path or config.python_path)
        words = _words([target.setup or config.setup])
        named.setup_files.update(root / word for word in words if word.endswith(_READ_BY_SETUP))
    for suite in config.suites:
        if isinstance(suite, str) and not suite.startswith("abreast:"):
            with suppress(InputError):
                _add_suite(root / suite, root, named)
    try:
        models = find_models(config, root)
    except InputError:
        return named
    for name in config.targets:
        with suppress(InputError):
            for benchmark in expand(config, name, models, root, settings):
                _add_benchmark(benchmark, named)
    return named


def _add_suite(suite: Path, root: Path, named: Named) -> None:
    if suite.resolve() != root:  # The root holds much that is no model's.
        named.suites.add(suite)
    if suite.is_dir():
        for _, folder in folders_in(suite):
            if folder != root and (is_model(folder) or (folder / TABLE_NAME).exists()):
                named.model_folders.add(folder)


def _add_benchmark(benchmark: AnyBenchmark, named: Named) -> None:
    options = benchmark.options
    settings = benchmark.settings.written()
    if kernels := settings.pop("kernels", None):
        named.kernels.add(benchmark.path(kernels))
    of_modules = [module.compile_flags for module in options.modules or []]
    texts = [options.command, settings, of_modules, options.run_flags, options.env, options.args, options.depends]
    named.words.update(benchmark.root / word for word in _words(texts))
    with suppress(InputError):
        for file, key in (*named_files(benchmark), *stored_files(benchmark)):
            if not isinstance(file, str) or "://" in file:
                continue
            path = benchmark.path(file)
            if key == benchmark.source.key and path not in named.files and path.is_file():
                named.external_data.update(path.resolve().parent / name for name in benchmark.source.beside(path))
            named.files.add(path)


def _words(values: Iterable[object]) -> Iterator[str]:
    """Each string whole, since a path may hold spaces, and then its parts."""
    for value in values:
        if isinstance(value, str) and "\0" not in value:
            yield value
            yield from _WORD.findall(value)
        elif isinstance(value, dict):
            yield from _words(value.values())
        elif isinstance(value, list):
            yield from _words(value)
