"""Criterion.rs: the lines of `cargo criterion --message-format=json`, or the files under `target/criterion`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from abreast.formats.foreign import Foreign, Number, first_row_has, measured, metric, metric_name, results
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.schema.results import Outcome, Results
from abreast.schema.units import Better, is_time

NAME = "Criterion"

_Counts = list[Annotated[float, Field(gt=0)]]
_UNITS = {"bytes": "B/s", "bytesdecimal": "B/s", "bits": "b/s"}


class _Work(Foreign):
    per_iteration: float
    unit: str


class _Message(Foreign):
    id: str
    iteration_count: _Counts
    measured_values: list[Number]
    unit: str
    throughput: list[_Work] = []


class _Sample(Foreign):
    iters: _Counts
    times: list[Number]


class _Identity(Foreign):
    full_id: str
    throughput: dict[str, Any] | None = None


def recognises(data: Any) -> bool:
    if isinstance(data, list):
        return first_row_has(data, "reason")
    return isinstance(data, dict) and (
        "reason" in data or {"iters", "times"} <= data.keys() or "median_abs_dev" in data
    )


def read(data: Any, origin: object, better: Better | None) -> Results:
    if isinstance(data, dict) and "reason" not in data:
        return _results([_saved(Path(str(origin)).parent)], better)
    messages = []
    for number, line in enumerate(data if isinstance(data, list) else [data], 1):
        if isinstance(line, dict) and line.get("reason") == "benchmark-complete":
            messages.append(parse(_Message, line, f"{origin}: message {number}"))
    return _results(messages, better)


def runs_in(folder: Path) -> list[Path]:
    """The folder of each benchmark's latest run. Those beside it hold earlier runs."""
    return sorted(file.parent for file in folder.glob("**/new/sample.json"))


def read_folder(folder: Path, better: Better | None) -> Results:
    if not (runs := runs_in(folder)):
        raise InputError(f"{folder}: it is a folder, and not Criterion's. Give one results file.")
    return _results(list(map(_saved, runs)), better)


def _saved(run: Path) -> _Message:
    sample = parse(_Sample, read_json(run / "sample.json"), run / "sample.json")
    identity = parse(_Identity, read_json(run / "benchmark.json"), run / "benchmark.json")
    amounts = (identity.throughput or {}).items()
    work = [_Work(per_iteration=amount, unit=unit) for unit, amount in amounts if isinstance(amount, int)]
    return _Message(
        id=identity.full_id, iteration_count=sample.iters, measured_values=sample.times, unit="ns", throughput=work
    )


def _results(messages: list[_Message], better: Better | None) -> Results:
    return results("criterion", [(message.id, _outcome(message, better)) for message in messages])


def _outcome(message: _Message, better: Better | None) -> Outcome:
    samples = [total / count for total, count in zip(message.measured_values, message.iteration_count, strict=False)]
    metrics = {metric_name(message.unit): metric(samples, message.unit, better=better)}
    if message.throughput and is_time(message.unit) and all(samples):
        work = message.throughput[0]
        rates = [work.per_iteration / milliseconds * 1000 for milliseconds in metrics["latency"].samples]
        metrics["throughput"] = metric(rates, _UNITS.get(work.unit.lower(), "items/s"))
    return measured(metrics)
