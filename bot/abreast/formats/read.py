"""Reading a results file, whichever tool wrote it."""

from pathlib import Path

from abreast.formats import custom_json, google_benchmark, hyperfine, pytest_benchmark, torchbench
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.schema.results import Results
from abreast.schema.units import Better

# Each has a NAME, `recognises(data)` and `read(data, origin, better)`.
_READERS = (pytest_benchmark, google_benchmark, hyperfine, torchbench, custom_json)


def read_any(path: Path, better: Better | None = None) -> Results:
    """The file's figures, as head's. `better` is for those whose direction neither the file nor the unit gives."""
    data = read_json(path)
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
