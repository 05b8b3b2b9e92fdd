"""optimum-benchmark's `benchmark.json`, or the `benchmark_report.json` that is a part of it."""

from typing import Any

from abreast.formats.foreign import Foreign, Number, measured, metric, rate, results
from abreast.schema.records import parse
from abreast.schema.results import Machine, Metric, Results
from abreast.schema.units import Better

NAME = "optimum-benchmark"


class _Latency(Foreign):
    unit: str
    values: list[Number] = []
    mean: Number
    stdev: float | None = None
    count: int | None = None


class _Figure(Foreign):
    unit: str
    value: Number


class _Memory(Foreign):
    unit: str
    max_ram: float | None = None
    max_allocated: float | None = None
    max_process_vram: float | None = None


class _Energy(Foreign):
    unit: str
    total: Number


class _Phase(Foreign):
    latency: _Latency | None = None
    throughput: _Figure | None = None
    memory: _Memory | None = None
    energy: _Energy | None = None
    efficiency: _Figure | None = None


class _Environment(Foreign):
    cpu: str = ""
    cpu_count: int = 0
    gpu: list[str] | str = []


class _Config(Foreign):
    name: str = ""
    environment: _Environment = _Environment()


class _OptimumFile(Foreign):
    config: _Config = _Config()
    report: dict[str, _Phase]


def recognises(data: Any) -> bool:
    report = data.get("report", data) if isinstance(data, dict) else None
    if not isinstance(report, dict) or not report:
        return False
    return all(isinstance(phase, dict) and {"latency", "memory"} <= phase.keys() for phase in report.values())


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_OptimumFile, data if "report" in data else {"report": data}, origin)
    outcomes = []
    for name, phase in file.report.items():
        if metrics := _metrics(phase):
            outcomes.append((f"{file.config.name} {name}".strip(), measured(metrics)))
    facts = file.config.environment
    gpus = [facts.gpu] if isinstance(facts.gpu, str) else facts.gpu
    machine = Machine(cpu=facts.cpu.strip(), cores=facts.cpu_count, device=", ".join(dict.fromkeys(gpus)))
    return results("optimum-benchmark", outcomes, machine=machine)


def _metrics(phase: _Phase) -> dict[str, Metric]:
    metrics = {}
    if time := phase.latency:
        metrics["latency"] = metric(time.values or [time.mean], time.unit, stddev=time.stdev, count=time.count)
    if phase.throughput:
        metrics["throughput"] = rate(phase.throughput.value, phase.throughput.unit, metrics.get("latency"))
    if memory := phase.memory:
        if memory.max_ram:
            metrics["peak-memory"] = metric([memory.max_ram], memory.unit)
        if on_device := memory.max_allocated or memory.max_process_vram:
            metrics["peak-device-memory"] = metric([on_device], memory.unit)
    if phase.energy:
        metrics["energy"] = metric([phase.energy.total], phase.energy.unit)
    if phase.efficiency:
        metrics["efficiency"] = metric([phase.efficiency.value], phase.efficiency.unit)
    return metrics
