"""Setting side by side a base and a head that were not measured together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from abreast.compare.aliases import renamed
from abreast.compare.entries import Entry
from abreast.compare.manifests import shortfall
from abreast.compare.stats.paired import min_effect_of
from abreast.compare.stats.unpaired import THRESHOLD
from abreast.schema.results import BenchmarkResult, Machine, Outcome, Results, sealed
from abreast.schema.units import is_rate


def combine(base: Results, head: Results, aliases: Mapping[str, str], min_effect: float | None = None) -> Results:
    """One file's results as the base of another's. Each file counts by its own head."""
    olds = {result.id: result for result in base.benchmarks if result.head}
    news = {result.id: result for result in head.benchmarks if result.head}
    for name in list(olds):
        if name not in news and (new_name := renamed(name, aliases)) in news and new_name not in olds:
            olds[new_name] = olds.pop(name)
    elsewhere = _other_hardware(base.machine, head.machine)

    def joined(name: str, result: BenchmarkResult) -> BenchmarkResult:
        old = new = None
        if name in olds:
            old = _unpaired(olds[name].head, min_effect)
        if name in news:
            new = _unpaired(result.head, min_effect)
        if old and new and head.head.origin == "file" and len(old.metrics) == len(new.metrics) == 1:
            # Some formats have one figure a benchmark, and only its unit to name it by.
            old = old.model_copy(update={"metrics": dict(zip(new.metrics, old.metrics.values(), strict=True))})
        incomparable = None
        if old and new:
            incomparable = _other_inputs(old, new)
            if head.head.origin == "file":
                new = _with_restated_rates(old, new)
        if old and elsewhere:
            incomparable = elsewhere
        return result.model_copy(update={"base": old, "head": new, "incomparable": incomparable})

    removed = {name: result for name, result in olds.items() if name not in news and not _is_a_test(result, base)}
    base_error = base.head.error
    if not base_error and (why := shortfall(base)):
        base_error = f"Base's file is incomplete: {why}."
    changes: dict[str, object] = {
        "shard": "1/1",
        "base": base.head.model_copy(update={"origin": "file", "error": base_error}),
        "notes": list(dict.fromkeys([*base.notes, *head.notes])),
        "benchmarks": [joined(name, result) for name, result in (news | removed).items()],
        "tally": None,
    }
    if manifest := head.manifest:  # What it says of its other shards and of its own base no longer holds.
        alone: dict[str, object] = {
            "shard": "1/1",
            "on_head": manifest.own,
            "base": None,
            "on_base": [],
            "loosened": {},
        }
        changes["manifest"] = manifest.model_copy(update=alone)
    combined = head.model_copy(update=changes)
    if head.tally and shortfall(head) is None:
        return sealed(combined)
    return combined


def join_renamed(entries: Sequence[Entry], aliases: Mapping[str, str]) -> list[Entry]:
    """Give a benchmark that only head has the base of the one that it was renamed from."""
    gone = {renamed(entry.result.id, aliases): entry for entry in entries if entry.result.head is None}
    kept = {entry.result.id: entry for entry in entries}
    for entry in entries:
        result, old = entry.result, gone.get(entry.result.id)
        # A job that only validates has no result of base, even for a benchmark that is not new.
        is_new = result.head is not None and result.base is None and not entry.on_base
        if old and old.result.base and is_new:
            elsewhere = _other_hardware(old.file.machine, entry.file.machine)
            sides = {"base": _unpaired(old.result.base), "head": _unpaired(result.head), "incomparable": elsewhere}
            kept[result.id] = replace(entry, result=result.model_copy(update=sides))
            del kept[old.result.id]
    return list(kept.values())


def _is_a_test(result: BenchmarkResult, file: Results) -> bool:
    """Another tool's file lists a mere test only while it fails, so one that is gone has been mended."""
    return file.head.origin == "file" and result.head is not None and not result.head.options.get("measure", True)


def _with_restated_rates(base: Outcome, head: Outcome) -> Outcome:
    """A rate only restates the latency if a call does the same work on both sides."""

    def work(outcome: Outcome, rate: str) -> float | None:
        if not {"latency", rate} <= outcome.metrics.keys():
            return None
        latencies, speeds = outcome.metrics["latency"].samples, outcome.metrics[rate].samples
        if latencies and len(speeds) == 1:
            return sum(latencies) / len(latencies) * speeds[0]
        return median([latency * speed for latency, speed in zip(latencies, speeds, strict=False)] or [0])

    metrics = dict(head.metrics)
    for name, metric in head.metrics.items():
        old, new = work(base, name), work(head, name)
        is_same_work = old and new and math.isclose(old, new, rel_tol=0.01)
        if is_same_work and is_rate(metric.unit) and base.metrics[name].unit == metric.unit:
            metrics[name] = metric.model_copy(update={"follows": "latency"})
    return head.model_copy(update={"metrics": metrics})


def _other_inputs(base: Outcome, head: Outcome) -> str | None:
    old, new = base.facts.get("inputs"), head.facts.get("inputs")
    if old and new and old != new:
        return f"base's inputs were {old}, and head's are {new}"
    return None


def _other_hardware(base: Machine, head: Machine) -> str | None:
    if base.hardware and head.hardware and base.hardware != head.hardware:
        return f"base ran on {base.hardware} and head on {head.hardware}"
    return None


def _unpaired(outcome: Outcome | None, min_effect: float | None = None) -> Outcome | None:
    """The outcome, less all that held only beside the side that it was measured with."""
    if outcome is None:
        return None
    metrics = {}
    for name, metric in outcome.metrics.items():
        changes: dict[str, object] = {"identical": False, "risk": None}
        if metric.kind == "paired":  # One process's figure stays so, and can then raise no alarm.
            own = min_effect_of(name, metric.min_effect)
            changes["min_effect"] = max(own, THRESHOLD)
            if len(metric.samples) > 1:
                changes["kind"] = "unpaired"
        if min_effect is not None and metric.kind != "exact":
            changes["min_effect"] = min_effect
        metrics[name] = metric.model_copy(update=changes)
    return outcome.model_copy(update={"metrics": metrics})
