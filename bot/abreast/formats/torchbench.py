"""The `metrics-<timestamp>.json` of a TorchBench userbenchmark. It has no units, so each comes from its key."""

import re
from collections import defaultdict
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from abreast.formats.foreign import Foreign, Number, direction_notes, is_dispersion, measured, metric, results
from abreast.schema.records import MAX_ROWS, parse
from abreast.schema.results import Metric, Outcome, Results
from abreast.schema.units import Better

NAME = "TorchBench userbenchmark"


class _Kind(NamedTuple):
    metric: str
    unit: str
    scale: float = 1


_VALUE, _LATENCY, _THROUGHPUT = _Kind("value", ""), _Kind("latency", "ms"), _Kind("throughput", "samples/s")
_MEMORY, _DEVICE_MEMORY = _Kind("peak-memory", "B", 2**30), _Kind("peak-device-memory", "B", 2**30)
_ACCURACY, _LEAK = _Kind("accuracy", ""), _Kind("memleak", "")

# By the ending of a key.
_ENDINGS = {
    ", metric=latencies": _LATENCY,
    ", metric=throughputs": _THROUGHPUT,
    ", metric=cpu_peak_mem": _MEMORY,
    ", metric=gpu_peak_mem": _DEVICE_MEMORY,
    ", metric=ttfb": _Kind("time-to-first-batch", "ms"),
    ", metric=pt2_compilation_time": _Kind("compile-time", "s"),
    ", metric=pt2_graph_breaks": _Kind("graph-breaks", "count"),
    ", metric=model_flops": _Kind("operations", "count"),
    ", metric=accuracy": _ACCURACY,
    ", metric=memleak": _LEAK,
    "_latency": _LATENCY,
    "_iter_latencies": _LATENCY,
    "_throughput": _THROUGHPUT,
    "_iter_throughputs": _THROUGHPUT,
    "_cmem": _MEMORY,
    "_gmem": _DEVICE_MEMORY,
    ".median_latency_ms": _LATENCY,
    ".median_latency_ms_per_batch": _Kind("latency-per-batch", "ms"),
    ".pt2_compilation_time": _Kind("compile-time", "s"),
    ".pt2_graph_breaks": _Kind("graph-breaks", "count"),
    "_score": _Kind("score", "points"),
    "_latencies_maxdelta": _Kind("spread", ""),
    "-latency_median": _LATENCY,
    "-iter": _LATENCY,
    "-fwd_mean": _Kind("forward-time", "ms"),
    "-bwd_mean": _Kind("backward-time", "ms"),
    "-opt_mean": _Kind("optimizer-time", "ms"),
    "_count_median": _Kind("instructions", "instructions"),
    "_t_median": _Kind("latency", "s"),
}
# By the userbenchmark's name, for keys with no known ending.
_PLAIN_KEYS = {"optim": _Kind("latency", "s"), "functorch": _LATENCY, "nvfuser": _LATENCY}
_OTHER_STATISTICS = re.compile(r"_stdev$|_(count|t)_(min|max|mean|p?\d\d)$")
_MINUS_ONE_IS_NONE = ("latency-per-batch", "spread")

_SKIPS = ("skip", "skip_by_dryrun", "not_implemented", "pass_due_to_skip")
_RIGHT = {_ACCURACY: "pass", _LEAK: "False"}

# Numbers are tried first, because a number in quotes is a figure and not a driver's error.
_Value = Annotated[Number | list[Number] | str, Field(union_mode="left_to_right")]


class _TorchBenchFile(Foreign):
    name: Any = None
    environ: dict[str, Any] = {}
    metrics: Annotated[dict[str, _Value], Field(max_length=MAX_ROWS)]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("metrics"), dict) and ("environ" in data or "name" in data)


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_TorchBenchFile, data, origin)
    metrics: dict[str, dict[str, Metric]] = defaultdict(dict)
    told: dict[str, list[Outcome]] = defaultdict(list)
    for key, value in file.metrics.items():
        name, kind = _split_key(key, _PLAIN_KEYS.get(str(file.name), _VALUE))
        if _says_nothing(key, kind, value):
            continue
        if isinstance(value, str):
            told[name].append(_outcome(kind, value))
            continue
        samples = value if isinstance(value, list) else [value]
        known = metrics[name].get(kind.metric)
        if known is None or len(samples) > len(known.samples):  # A file may have the samples and their median too.
            scaled = [sample * kind.scale for sample in samples]
            metrics[name][kind.metric] = metric(scaled, kind.unit, better=better if kind is _VALUE else None)

    outcomes = {name: _joined(metrics.get(name), told.get(name, [])) for name in [*metrics, *told]}
    units = [found.unit for by_kind in metrics.values() for found in by_kind.values()]
    commit = file.environ.get("pytorch_git_version")
    if not isinstance(commit, str):
        commit = None
    return results("torchbench", outcomes.items(), commit=commit, notes=direction_notes(units, better))


def _split_key(key: str, otherwise: _Kind) -> tuple[str, _Kind]:
    """The benchmark's name, and what the key measures."""
    for ending, kind in _ENDINGS.items():
        if key.endswith(ending) and key != ending:
            return key.removesuffix(ending), kind
    return key, otherwise


def _says_nothing(key: str, kind: _Kind, value: float | list[float] | str) -> bool:
    if is_dispersion(key) or _OTHER_STATISTICS.search(key):
        return True
    if kind is _DEVICE_MEMORY and "device=cpu," in key:  # test_bench writes "failed" there.
        return True
    return kind.metric in _MINUS_ONE_IS_NONE and value == -1


def _outcome(kind: _Kind, text: str) -> Outcome:
    """A driver writes its error where the figure would be."""
    if text in _SKIPS:
        return Outcome(status="skipped", message=text)
    if text == _RIGHT.get(kind):
        return measured({})  # Such a run times nothing, and owes no timing.
    if kind is _LEAK and text == "True":
        return Outcome(status="failed", stage="check", message="It leaks memory.")
    return Outcome(status="failed", stage="check" if text == "fail_accuracy" else "run", message=text)


def _joined(metrics: dict[str, Metric] | None, told: list[Outcome]) -> Outcome:
    for outcome in told:
        if outcome.status == "failed":
            return outcome
    return measured(metrics) if metrics else told[0]
