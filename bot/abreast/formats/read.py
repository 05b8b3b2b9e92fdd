"""Reading a results file, whichever tool wrote it."""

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
_COLUMNS = Batches.model_fields.keys()


def read_any(path: Path, better: Better | None = None, *, pooled: bool = False) -> Results:
    """The file's results. Another tool's figures are head's.

    `better` is for figures whose direction neither the file nor the unit gives. `pooled` joins the batches of each
    metric's processes, which saves much of a large file's memory and changes no verdict.
    """
    data = read_json(path, _pool if pooled else None)
    if isinstance(data, dict) and "format" in data and ("rows" in data or "matrix" in data):
        what = "a report" if "rows" in data else "a plan"
        raise InputError(f"{path}: this is {what}, not results. Give the file that `abreast run --out` wrote.")
    reader = next((reader for reader in _READERS if reader.recognises(data)), None)
    own_keys = {"format", "tool", "target", "benchmarks"} & data.keys() if isinstance(data, dict) else set()
    if len(own_keys) > 1 or (own_keys and reader is None):
        return parse(Results, data, path)
    if reader is None:
        known = ", ".join(reader.NAME for reader in _READERS)
        raise InputError(f"{path}: it is not a results file of a known kind. Give one from abreast, {known}.")
    results: Results = reader.read(data, path, better)
    return results


def _pool(data: dict[str, Any]) -> dict[str, Any]:
    """Joins a metric's batches as soon as they are parsed. Malformed ones are left for the schema to explain."""
    processes = data.get("batches")
    if isinstance(processes, list) and len(processes) > 1 and all(_is_columns(process) for process in processes):
        data["batches"] = [{key: [value for process in processes for value in process[key]] for key in _COLUMNS}]
    return data


def _is_columns(data: Any) -> bool:
    return isinstance(data, dict) and data.keys() == _COLUMNS and all(type(it) is list for it in data.values())
