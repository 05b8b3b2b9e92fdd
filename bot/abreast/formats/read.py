"""Reading a results file, whichever tool wrote it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from abreast.formats import custom_json, google_benchmark, hyperfine, pytest_benchmark, torchbench
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.schema.results import Batches, BenchmarkResult, Results
from abreast.schema.units import Better

# Each has a NAME, `recognises(data)` and `read(data, origin, better)`.
_READERS = (pytest_benchmark, google_benchmark, hyperfine, torchbench, custom_json)


def read_any(path: Path, better: Better | None = None, *, pooled: bool = False) -> Results:
    """The file's results. Another tool's figures are head's.

    `better` is for figures whose direction neither the file nor the unit gives. `pooled` joins the batches of each
    metric's processes, which halves the memory of a large file and changes no verdict.
    """
    data = read_json(path)
    if isinstance(data, dict) and "format" in data and ("rows" in data or "matrix" in data):
        what = "a report" if "rows" in data else "a plan"
        raise InputError(f"{path}: this is {what}, not results. Give the file that `abreast run --out` wrote.")
    reader = next((reader for reader in _READERS if reader.recognises(data)), None)
    own_keys = {"format", "tool", "target", "benchmarks"} & data.keys() if isinstance(data, dict) else set()
    if len(own_keys) > 1 or (own_keys and reader is None):
        return _own(data, path, pooled)
    if reader is None:
        known = ", ".join(reader.NAME for reader in _READERS)
        raise InputError(f"{path}: it is not a results file of a known kind. Give one from abreast, {known}.")
    results: Results = reader.read(data, path, better)
    return results


def _own(data: dict[str, Any], path: Path, pooled: bool) -> Results:
    """Each benchmark's record takes the place of its raw data at once, so that a large file is not held twice."""
    if isinstance(benchmarks := data.get("benchmarks"), list):
        with suppress(InputError):  # Parsing the whole raises it again, with its place in the file.
            for index, benchmark in enumerate(benchmarks):
                benchmarks[index] = parse(BenchmarkResult, benchmark, path)
                if pooled:
                    _pool(benchmarks[index])
    return parse(Results, data, path)


def _pool(result: BenchmarkResult) -> None:
    for outcome in filter(None, [result.base, result.head]):
        for processes in (metric.batches for metric in outcome.metrics.values() if metric.batches):
            columns = {key: [n for process in processes for n in getattr(process, key)] for key in Batches.model_fields}
            processes[:] = [Batches(**columns)]
