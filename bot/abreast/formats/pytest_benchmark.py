"""pytest-benchmark's JSON."""

from typing import Any

from abreast.formats.foreign import Foreign, Number, first_row_has, measured, metric, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Machine, Metric, Results
from abreast.schema.units import Better

NAME = "pytest-benchmark"


class _Stats(Foreign):
    mean: Number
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


class _MachineInfo(Foreign):
    system: str = ""
    cpu: _Cpu = _Cpu()


class _CommitInfo(Foreign):
    id: str | None = None


class _PytestFile(Foreign):
    machine_info: _MachineInfo = _MachineInfo()
    commit_info: _CommitInfo = _CommitInfo()
    benchmarks: Rows[_Benchmark]


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("benchmarks"), list):
        return False
    return "machine_info" in data or first_row_has(data["benchmarks"], "stats")


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_PytestFile, data, origin)
    outcomes = []
    for benchmark in file.benchmarks:
        outcomes.append((benchmark.fullname or benchmark.name, measured({"latency": _latency(benchmark.stats)})))
    commit = file.commit_info.id
    if commit in ("unversioned", "unknown"):
        commit = None
    return results("pytest-benchmark", outcomes, machine=_machine(file.machine_info), commit=commit)


def _machine(info: _MachineInfo) -> Machine:
    cpu = info.cpu
    return Machine(cpu=cpu.brand_raw or cpu.brand or "", cores=cpu.count or 0, system=info.system)


def _latency(stats: _Stats) -> Metric:
    """The raw rounds where all of them are there, and else their summary."""
    data = stats.data or []
    rounds = [value for value in data if isinstance(value, float) or value == 0]
    if rounds and len(rounds) == (stats.rounds or len(data)):
        return metric(rounds, "s")
    return metric([stats.mean], "s", stddev=stats.stddev, count=stats.rounds)
