"""The `metrics-<timestamp>.json` of a TorchBench userbenchmark."""

from collections import defaultdict
from typing import Annotated, Any

from pydantic import Field

from abreast.formats.foreign import Foreign, Number, direction_notes, is_dispersion, measured, metric, results
from abreast.schema.records import MAX_ROWS, parse
from abreast.schema.results import Metric, Outcome, Results
from abreast.schema.units import Better

NAME = "TorchBench userbenchmark"

# The file has no units. A key's suffix → the metric, its unit, and what to multiply by.
_SUFFIXES = {
    "_latency": ("latency", "ms", 1),
    "_throughput": ("throughput", "samples/s", 1),
    "_cmem": ("peak-memory", "B", 2**30),
    "_gmem": ("peak-device-memory", "B", 2**30),
}

# Numbers are tried first, because a number in quotes is a figure and not a driver's error.
_Value = Annotated[Number | list[Number] | str, Field(union_mode="left_to_right")]


class _TorchBenchFile(Foreign):
    environ: dict[str, Any] = {}
    metrics: Annotated[dict[str, _Value], Field(max_length=MAX_ROWS)]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("metrics"), dict) and ("environ" in data or "name" in data)


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_TorchBenchFile, data, origin)
    metrics: dict[str, dict[str, Metric]] = defaultdict(dict)
    errors: dict[str, Outcome] = {}
    for key, value in file.metrics.items():
        if is_dispersion(key):
            continue
        name, suffix = _split_key(key)
        if isinstance(value, str):  # A driver writes its error where the figure would be.
            errors[name] = Outcome(status="failed", stage="run", message=value)
            continue
        samples = value if isinstance(value, list) else [value]
        if suffix:
            kind, unit, scale = _SUFFIXES[suffix]
            metrics[name][kind] = metric([sample * scale for sample in samples], unit)
        else:
            metrics[name]["value"] = metric(samples, "", better=better)

    outcomes = {}
    units: list[str] = []
    for name, by_kind in metrics.items():
        outcomes[name] = measured(by_kind)
        units += [found.unit for found in by_kind.values()]
    commit = file.environ.get("pytorch_git_version")
    if not isinstance(commit, str):
        commit = None
    return results("torchbench", outcomes | errors, commit=commit, notes=direction_notes(units, better))


def _split_key(key: str) -> tuple[str, str | None]:
    """The benchmark's name, and the key's suffix if it has a known one."""
    for suffix in _SUFFIXES:
        if key.endswith(suffix) and key != suffix:
            return key.removesuffix(suffix), suffix
    return key, None
