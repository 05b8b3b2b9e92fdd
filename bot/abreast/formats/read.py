"""Reading a results file, whichever tool wrote it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from abreast.formats import (
    asv,
    catch2,
    criterion,
    custom_json,
    google_benchmark,
    hyperfine,
    nvbench,
    optimum_benchmark,
    pytest_benchmark,
    torchbench,
)
from abreast.schema.errors import InputError
from abreast.schema.files import MAX_JSON_BYTES, json_files, parse_json, read_text
from abreast.schema.records import parse
from abreast.schema.results import Batches, Results
from abreast.schema.units import Better

# Each has a NAME, `recognises(data)` and `read(data, origin, better)`.
_READERS = (
    pytest_benchmark,
    nvbench,
    google_benchmark,
    hyperfine,
    asv,
    torchbench,
    criterion,
    catch2,
    optimum_benchmark,
    custom_json,
)
_RESULTS_KEYS = {"format", "tool", "target", "benchmarks"}
_CRITERIONS_LINES = re.compile(r'\s*\{(?=[^\n]*"reason")[^\n]*\}[ \t\r]*\n\s*\{')
_COLUMNS = Batches.model_fields.keys()


def read_any(path: Path, better: Better | None = None, *, pooled: bool = False) -> Results:
    """The file's results. Another tool's figures are head's.

    `better` is for figures whose direction neither the file nor the unit gives. `pooled` joins the batches of each
    metric's processes, which saves much of a large file's memory and changes no verdict.
    """
    if path.is_dir():
        return criterion.read_folder(path, better)
    data = _parse(read_text(path, MAX_JSON_BYTES), path, pooled)
    keys = set(data) if isinstance(data, dict) else set()
    if "format" in keys and keys & {"rows", "matrix"}:
        what = "a report" if "rows" in keys else "a plan"
        raise InputError(f"{path}: this is {what}, not results. Give the file that `abreast run --out` wrote.")

    # One of abreast's keys is not proof, because other tools' files have "benchmarks" too.
    results_keys = keys & _RESULTS_KEYS
    if len(results_keys) > 1:
        return parse(Results, data, path)
    for reader in _READERS:
        if reader.recognises(data):
            results: Results = reader.read(data, path, better)
            return results
    if results_keys:
        return parse(Results, data, path)
    known = ", ".join(reader.NAME for reader in _READERS)
    raise InputError(f"{path}: it is not a results file of a known kind. Give one from abreast, {known}.")


def result_files(paths: Sequence[Path]) -> Iterator[Path]:
    """A folder stands for the JSON files under it, less those in which a tool only describes its results."""
    for path in paths:
        if not path.is_dir() or criterion.runs_in(path):
            yield path
            continue
        files = list(json_files([path], nested=True))
        companions = {file for file in files if file.name == "machine.json"}  # asv's.
        companions |= {file.parent.parent / "benchmarks.json" for file in companions}
        for file in files:
            if file.name == "benchmark_config.json" and file.with_name("benchmark.json") in files:
                companions |= {file, file.with_name("benchmark_report.json")}  # optimum-benchmark's.
        yield from (file for file in files if file not in companions)


def _parse(text: str, path: Path, pooled: bool) -> Any:
    if text[:100].lstrip().startswith("<"):
        try:
            return ElementTree.fromstring(text.lstrip())
        except ElementTree.ParseError as error:
            raise InputError(f"{path}: it is not valid XML: {error}. If it was cut short, make it again.") from None
    if _CRITERIONS_LINES.match(text):
        lines = enumerate(text.split("\n"), 1)
        return [parse_json(line, f"{path}: line {number}") for number, line in lines if line.strip()]
    return parse_json(text, path, _pool if pooled else None)


def _pool(data: dict[str, Any]) -> dict[str, Any]:
    """Join a metric's batches as soon as they are parsed. Malformed ones are left for the schema to explain."""
    processes = data.get("batches")
    if isinstance(processes, list) and len(processes) > 1 and all(map(_is_columns, processes)):
        pooled = {}
        for key in _COLUMNS:
            pooled[key] = list(chain.from_iterable(process[key] for process in processes))
        data["batches"] = [pooled]
    return data


def _is_columns(data: Any) -> bool:
    if not isinstance(data, dict) or data.keys() != _COLUMNS:
        return False
    return all(isinstance(column, list) for column in data.values())
