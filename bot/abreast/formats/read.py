"""Reading a results file, whichever tool wrote it."""

from itertools import chain
from pathlib import Path
from typing import Any

from abreast.formats import custom_json, google_benchmark, hyperfine, pytest_benchmark, torchbench
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.schema.results import Batches, Results
from abreast.schema.units import Better

# Each has a NAME, `recognises(data)` and `read(data, origin, better)`.
_READERS = (pytest_benchmark, google_benchmark, hyperfine, torchbench, custom_json)
_RESULTS_KEYS = {"format", "tool", "target", "benchmarks"}
_COLUMNS = Batches.model_fields.keys()


def read_any(path: Path, better: Better | None = None, *, pooled: bool = False) -> Results:
    """The file's results. Another tool's figures are head's.

    `better` is for figures whose direction neither the file nor the unit gives. `pooled` joins the batches of each
    metric's processes, which saves much of a large file's memory and changes no verdict.
    """
    data = read_json(path, _pool if pooled else None)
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
