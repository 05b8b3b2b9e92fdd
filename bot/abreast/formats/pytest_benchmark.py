"""pytest-benchmark's JSON."""

from typing import Any

from abreast.formats.foreign import Figure, Foreign, measured, metric, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Machine, Metric, Results
from abreast.schema.units import Better

NAME = "pytest-benchmark"


class _Stats(Foreign):
    mean: Figure
    stddev: float | None = None
    rounds: int | None = None
    data: list[Any] | None = None


class _Benchmark(Foreign):
    name: str
    fullname: str | None = None
    stats: _Stats


class _Cpu(Foreign):
    brand_raw: str | None = None
    brand: str | None = None
    count: int | None = None


class _Machine(Foreign):
    system: str = ""
    cpu: _Cpu = _Cpu()


class _Commit(Foreign):
    id: str | None = None


class _File(Foreign):
    machine_info: _Machine = _Machine()
    commit_info: _Commit = _Commit()
    benchmarks: Rows[_Benchmark]


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(rows := data.get("benchmarks"), list):
        return False
    return "machine_info" in data or any(isinstance(row, dict) and "stats" in row for row in rows[:1])


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_File, data, origin)
    cpu, commit = file.machine_info.cpu, file.commit_info.id
    return results(
        "pytest-benchmark",
        {it.fullname or it.name: measured({"latency": _latency(it.stats)}) for it in file.benchmarks},
        machine=Machine(cpu=cpu.brand_raw or cpu.brand or "", cores=cpu.count or 0, system=file.machine_info.system),
        commit=None if commit in ("unversioned", "unknown") else commit,
    )


def _latency(stats: _Stats) -> Metric:
    """The raw rounds where all of them are there, and else their summary."""
    rounds = [value for value in stats.data or [] if isinstance(value, float) or value == 0]
    if rounds and len(rounds) == (stats.rounds or len(stats.data or [])):
        return metric(rounds, "s")
    return metric([stats.mean], "s", stddev=stats.stddev, count=stats.rounds)
