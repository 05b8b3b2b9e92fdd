"""One commit's file under asv's `results/MACHINE/`."""

import math
import re
from itertools import product
from typing import Any

from abreast.formats.foreign import Foreign, direction_notes, measured, metric, results
from abreast.schema.errors import InputError
from abreast.schema.records import MAX_ROWS, parse
from abreast.schema.results import Machine, Outcome, Results
from abreast.schema.units import Better

NAME = "asv"

# The file has no units. A benchmark's name gives its kind.
_KINDS = {
    re.compile(r"time(raw)?_|Time(raw)?[A-Z_]"): ("latency", "s"),
    re.compile(r"peakmem_|PeakMem[A-Z_]"): ("peak-memory", "B"),
    re.compile(r"mem_|Mem[A-Z_]"): ("memory", "B"),
}
_QUARTILES_APART = 1.349  # In standard deviations.


class _Machine(Foreign):
    cpu: str = ""
    num_cpu: str | int = ""


class _AsvFile(Foreign):
    commit_hash: str
    params: _Machine = _Machine()
    result_columns: list[str]
    results: dict[str, list[Any]]


class _Row(Foreign):
    """Each list has an item for each combination of the parameters."""

    result: list[float | None] | None = None
    params: list[list[str]] | None = None
    version: str | None = None
    stats_q_25: list[float | None] | None = None
    stats_q_75: list[float | None] | None = None
    stats_repeat: list[int | None] | None = None
    samples: list[list[float] | None] | None = None


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "commit_hash" in data and isinstance(data.get("results"), dict)


def read(data: Any, origin: object, better: Better | None) -> Results:
    if data.get("version") == 1:
        raise InputError(f"{origin}: it is in the format of asv 0.4. Run `asv update` to convert it.")
    file = parse(_AsvFile, data, origin)
    outcomes: list[tuple[str, Outcome]] = []
    for name, cells in file.results.items():
        row = parse(_Row, dict(zip(file.result_columns, cells, strict=False)), f"{origin}: {name}")
        if math.prod(map(len, row.params or [])) + len(outcomes) > MAX_ROWS:
            raise InputError(f"{origin}: it has over {MAX_ROWS} benchmarks. Split the file.")
        for index, values in enumerate(product(*row.params or [])):
            case = f"({', '.join(values)})" if values else ""
            outcomes.append((name + case, _outcome(name, row, index, better)))
    cores = str(file.params.num_cpu)
    machine = Machine(cpu=file.params.cpu, cores=int(cores) if cores.isdecimal() else 0)
    notes = direction_notes([_kind(name)[1] for name in file.results], better)
    return results("asv", outcomes, machine=machine, commit=file.commit_hash, notes=notes)


def _kind(name: str) -> tuple[str, str]:
    function = name.rpartition(".")[2]
    return next((kind for start, kind in _KINDS.items() if start.match(function)), ("value", ""))


def _outcome(name: str, row: _Row, index: int, better: Better | None) -> Outcome:
    def cell(column: list[Any] | None) -> Any:
        return column[index] if column and index < len(column) else None

    value = cell(row.result)
    if value is None:
        return Outcome(status="failed", stage="run", message="asv reports that it failed")
    if math.isnan(value):
        return Outcome(status="skipped", message="asv skipped it")
    low, high, stddev = cell(row.stats_q_25), cell(row.stats_q_75), None
    if low is not None and high is not None:
        stddev = (high - low) / _QUARTILES_APART
    kind, unit = _kind(name)
    samples = cell(row.samples) or [value]
    figure = metric(samples, unit, stddev=stddev, count=cell(row.stats_repeat), better=None if unit else better)
    # asv compares no figures across a change of the benchmark's own code.
    facts = {"inputs": f"version {row.version[:8]}"} if row.version else {}
    return measured({kind: figure}).model_copy(update={"facts": facts})
