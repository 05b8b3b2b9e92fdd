"""The `metrics-<timestamp>.json` of a TorchBench userbenchmark."""

from collections import defaultdict
from typing import Annotated, Any

from pydantic import Field

from abreast.formats.foreign import Figure, Foreign, direction_notes, is_dispersion, measured, metric, results
from abreast.schema.records import MAX_ROWS, parse
from abreast.schema.results import Metric, Outcome, Results
from abreast.schema.units import Better

NAME = "TorchBench userbenchmark"

# The file has no units. A key's ending → the metric, its unit, and what to multiply by.
_ENDINGS = {
    "_latency": ("latency", "ms", 1),
    "_throughput": ("throughput", "samples/s", 1),
    "_cmem": ("peak-memory", "B", 2**30),
    "_gmem": ("peak-device-memory", "B", 2**30),
}


class _File(Foreign):
    environ: dict[str, Any] = {}
    # A number in quotes is a figure, not a driver's error.
    metrics: Annotated[
        dict[str, Annotated[Figure | list[Figure] | str, Field(union_mode="left_to_right")]], Field(max_length=MAX_ROWS)
    ]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("metrics"), dict) and ("environ" in data or "name" in data)


def read(data: Any, origin: object, better: Better | None) -> Results:
    file = parse(_File, data, origin)
    metrics: dict[str, dict[str, Metric]] = defaultdict(dict)
    errors: dict[str, Outcome] = {}
    for key, value in file.metrics.items():
        if is_dispersion(key):
            continue
        ending = next((ending for ending in _ENDINGS if key.endswith(ending) and key != ending), "")
        name, (kind, unit, scale) = key.removesuffix(ending), _ENDINGS.get(ending, ("value", "", 1))
        if isinstance(value, str):  # A driver writes its error where the figure would be.
            errors[name] = Outcome(status="failed", stage="run", message=value)
        else:
            samples = [sample * scale for sample in (value if isinstance(value, list) else [value])]
            metrics[name][kind] = metric(samples, unit, better=None if ending else better)
    commit = file.environ.get("pytorch_git_version")
    return results(
        "torchbench",
        {name: measured(own) for name, own in metrics.items()} | errors,
        commit=commit if isinstance(commit, str) else None,
        notes=direction_notes([found.unit for own in metrics.values() for found in own.values()], better),
    )
