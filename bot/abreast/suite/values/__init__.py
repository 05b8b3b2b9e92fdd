"""`inputs` and `expected`: shapes to fill from a seed, constants, ranges and files, in a list or by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import InputError
from abreast.schema.settings.model import Entry, File, blamed_on
from abreast.suite.fetch import locate, named_files, resolve
from abreast.suite.values import files
from abreast.suite.values.entries import ValueSpec, filled, parse
from abreast.worker.declared import as_sequence
from abreast.worker.tensors import Tensor, seed_of


@dataclass(frozen=True)
class _Value:
    """One entry of the list or the table."""

    name: str
    seed: int
    specs: list[ValueSpec]
    is_sequence: bool


def tensors(key: str, benchmark: AnyBenchmark) -> list[Tensor]:
    """The values that the key "inputs" or "expected" stands for."""
    made = []
    for value in _values(key, benchmark):
        seed = [benchmark.options.seed, value.seed]
        if value.is_sequence:
            items = []
            for at, spec in enumerate(value.specs):
                items += _of_spec(spec, "", [*seed, at], key, benchmark)
            made += as_sequence(items, value.name)
        else:
            made += _of_spec(value.specs[0], value.name, seed, key, benchmark)
    return made


def check_files(benchmarks: Iterable[AnyBenchmark]) -> None:
    """Refuse a missing file or a wrong shape before any long work. Nothing is downloaded."""
    for benchmark in benchmarks:
        if benchmark.options.skip:
            continue
        for file, key in (*named_files(benchmark), *stored_files(benchmark)):
            with blamed_on(key, benchmark.folder, benchmark.root):
                resolve(file, key, benchmark)


def stored_files(benchmark: AnyBenchmark) -> list[tuple[File, str]]:
    """The files of inputs and expected outputs, each with its key."""
    found: list[tuple[File, str]] = []
    for key in ("inputs", "expected"):
        for value in _values(key, benchmark):
            found += [(spec.file, key) for spec in value.specs if spec.file]
    return found


def _of_spec(spec: ValueSpec, name: str, seed: Sequence[int], key: str, benchmark: AnyBenchmark) -> list[Tensor]:
    if not spec.file:
        return [replace(filled(spec, seed), name=name)]
    path = locate(spec.file, key, benchmark).path
    with blamed_on(key, benchmark.folder, benchmark.root):
        return files.read(path, spec, name)


def _values(key: str, benchmark: AnyBenchmark) -> list[_Value]:
    given = getattr(benchmark.options, key)
    if given is None:
        return []
    with blamed_on(key, benchmark.folder, benchmark.root):
        if isinstance(given, dict):
            return [_value(entry, name, seed_of(name)) for name, entry in given.items() if entry is not False]
        if not isinstance(given, list):
            given = [given]
        if [] in given:
            raise InputError("an empty sequence needs its name. Write a table, as in { frames = [] }.")
        return [_value(entry, "", position) for position, entry in enumerate(given)]


def _value(entry: Entry, name: str, seed: int) -> _Value:
    if isinstance(entry, list):
        return _Value(name, seed, [parse(item) for item in entry], is_sequence=True)
    return _Value(name, seed, [parse(entry)], is_sequence=False)
