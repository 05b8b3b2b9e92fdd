"""What an nvbench program writes with `--json`."""

from typing import Any

from abreast.formats.foreign import Foreign, measured, metric, rate, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Machine, Outcome, Results
from abreast.schema.units import Better

NAME = "nvbench"

_RATES = {"bw/item_rate": ("throughput", "items/s"), "bw/global/bytes_per_second": ("bandwidth", "B/s")}


class _Datum(Foreign):
    name: str
    value: Any = None


class _Summary(Foreign):
    tag: str
    data: list[_Datum] = []


class _State(Foreign):
    name: str
    summaries: list[_Summary] | None = None
    is_skipped: bool = False
    skip_reason: str = ""


class _Benchmark(Foreign):
    name: str
    states: list[_State] | None = None


class _Device(Foreign):
    name: str


class _NvbenchFile(Foreign):
    devices: list[_Device] | None = None
    benchmarks: Rows[_Benchmark]


class _Figures(Foreign):
    by_tag: dict[str, float]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "devices" in data and isinstance(data.get("benchmarks"), list)


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_NvbenchFile, data, origin)
    outcomes = []
    for benchmark in file.benchmarks:
        for state in benchmark.states or ():
            name = f"{benchmark.name} {state.name}".strip()
            outcomes.append((name, _outcome(state, f"{origin}: {name}")))
    devices = dict.fromkeys(device.name for device in file.devices or ())
    return results("nvbench", outcomes, machine=Machine(device=", ".join(devices)))


def _outcome(state: _State, origin: str) -> Outcome:
    # nvbench marks a state as skipped when it throws, too.
    if state.is_skipped and state.skip_reason.startswith("Unexpected error"):
        return Outcome(status="failed", stage="run", message=state.skip_reason)
    if state.is_skipped:
        return Outcome(status="skipped", message=state.skip_reason)
    figures = _figures(state, origin)
    metrics = {}
    if "nv/batch/time/gpu/mean" in figures:
        metrics["batch-time"] = metric([figures["nv/batch/time/gpu/mean"]], "s")
    for run, clock in (("nv/cpu_only", "cpu"), ("nv/cold", "gpu")):
        time = f"{run}/time/{clock}"
        if (mean := figures.get(f"{time}/mean")) is None:
            continue
        noise, count = figures.get(f"{time}/stdev/relative"), figures.get(f"{run}/sample_size", 0)
        stddev = noise * mean if noise is not None and noise < float("inf") else None
        metrics["latency"] = metric([mean], "s", stddev=stddev, count=int(count) if 0 < count < 1e15 else None)
        for tag, (name, unit) in _RATES.items():
            if f"{run}/{tag}" in figures:
                metrics[name] = rate(figures[f"{run}/{tag}"], unit, metrics["latency"])
    if not metrics:
        return Outcome(status="failed", stage="measure", message="nvbench recorded no time for it")
    return measured(metrics)


def _figures(state: _State, origin: str) -> dict[str, float]:
    """nvbench writes its numbers as strings. A user's own summaries may be any text."""
    values = {}
    for summary in state.summaries or ():
        for datum in summary.data:
            if datum.name == "value" and summary.tag.startswith(("nv/cold/", "nv/batch/", "nv/cpu_only/")):
                values[summary.tag] = datum.value
    return parse(_Figures, {"by_tag": values}, origin).by_tag
