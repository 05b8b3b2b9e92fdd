"""A row for each metric of each benchmark."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from abreast.compare.entries import Entry
from abreast.compare.outcomes import base_problem, row_of, usable_metrics
from abreast.compare.rules import Pair, figure, rule_on
from abreast.compare.stats.spread import spread
from abreast.schema.gate import Cause
from abreast.schema.report import COMPILE_METRICS, TIMINGS, Row, family
from abreast.schema.results import Metric
from abreast.schema.settings.expectations import Golden
from abreast.schema.units import factor, is_time

NOT_MEASURED = "was not measured"

_LINE_NUMBER = re.compile(r":\d+")
_SMALLEST, _LARGEST = 1e-100, 1e100  # Between these, no square or ratio overflows.


@dataclass
class _Draft:
    """A row's fields so far. One that has a pair still waits for its verdict."""

    metric: str
    fields: dict[str, Any]
    pair: Pair | None = None


def metric_rows(entries: Sequence[Entry], accepted: Sequence[str]) -> list[list[Row]]:
    """The rows of each entry."""
    drafts = [list(_drafts(entry)) for entry in entries]
    waiting = [(draft, draft.pair) for draft in chain.from_iterable(drafts) if draft.pair]
    for (draft, pair), ruling in zip(waiting, rule_on([pair for _, pair in waiting]), strict=True):
        draft.fields |= vars(ruling) | {"rule": pair.rule}
    rows = []
    for entry, own in zip(entries, drafts, strict=True):
        rows.append([_finish(entry, draft, own, accepted) for draft in own])
    return rows


def _drafts(entry: Entry) -> Iterator[_Draft]:
    result = entry.result
    base, head = usable_metrics(result.base), usable_metrics(result.head)
    for name, metric in head.items():
        yield _draft(entry, name, base.get(name), metric, leads=metric.follows not in head or metric.follows == name)
    if result.head and result.head.status != "passed":
        return
    timed = entry.file.mode == "measure" and (result.head is None or result.head.options.get("measure", True))
    for name, metric in base.items():
        if name not in head and (timed or name in COMPILE_METRICS):
            fields = _side("base", metric) | {"unit": metric.unit, "follows": metric.follows, "verdict": "missing"}
            if result.head and not metric.follows:
                fields["causes"] = ["removed"]
            yield _Draft(name, fields | {"message": "head does not have it"})


def _draft(entry: Entry, name: str, base: Metric | None, head: Metric, leads: bool) -> _Draft:
    fields = _side("head", head) | {"unit": head.unit, "better": head.better}
    fields["follows"] = None if leads else head.follows
    fields["reasons"] = _new_first(head.reasons, base.reasons if base else [])
    scale = factor(base.unit, head.unit) if base else None
    if base and scale:
        base = _converted(base, head.unit, scale)
        fields |= _side("base", base)
        if entry.result.base:
            fields["base_commit"] = entry.result.base.commit

    def settled(verdict: str, message: str | None = None, *causes: Cause) -> _Draft:
        if not leads:  # The metric that it restates carries the causes.
            causes = ()
        return _Draft(name, fields | {"verdict": verdict, "message": message, "causes": causes})

    if head.identical and not entry.result.incomparable:
        fields["change"] = 0.0 if head.samples else None
        return settled("identical")
    if not head.samples:
        return settled("incomparable", f"head {NOT_MEASURED}", "missing")
    if flaw := _flaw(head, base):
        return settled("invalid", f"head's {flaw}")
    if base is None:
        if problem := base_problem(entry) or entry.result.incomparable:
            return settled("incomparable", problem)
        return settled("new")
    if not scale:
        return settled("incomparable", f'base is in "{base.unit}" and head in "{head.unit}", which do not convert')
    if entry.result.incomparable:
        return settled("incomparable", entry.result.incomparable)
    if not base.samples:
        return settled("incomparable", f"base {NOT_MEASURED}", "missing")
    if flaw := _flaw(base, base):
        return settled("invalid", f"base's {flaw}")
    if not leads:
        return _Draft(name, fields)
    return _Draft(name, fields, Pair(entry.result.target, name, base, head))


def _new_first(reasons: Sequence[str], old: Sequence[str]) -> list[str]:
    """An edit above a line moves it, so line numbers tell only between reasons that are otherwise alike."""
    known = {_LINE_NUMBER.sub("", reason) for reason in old}
    return sorted(reasons, key=lambda reason: (_LINE_NUMBER.sub("", reason) in known, reason in old))


def _flaw(metric: Metric, base: Metric | None) -> str | None:
    if not _valid(metric):
        return "figure is not a finite number"
    # Another tool's lone figure may be a time that is 0 by nature, such as a pause. Base then has it too.
    zero_by_nature = base is not None and base.kind != "paired" and _valid(base) and figure(base) == 0
    if is_time(metric.unit) and figure(metric) <= 0 and not zero_by_nature:
        return f"time of {figure(metric):g} is not a measurement"
    return None


def _valid(metric: Metric) -> bool:
    values = [*metric.samples, metric.stddev or 0]
    return bool(metric.samples) and all(value == 0 or _SMALLEST < abs(value) < _LARGEST for value in values)


def _side(side: str, metric: Metric) -> dict[str, Any]:
    if not _valid(metric):
        return {}
    return {side: figure(metric), f"{side}_spread": spread(metric)}


def _converted(metric: Metric, unit: str, scale: float) -> Metric:
    if metric.unit == unit:
        return metric
    samples = [sample * scale for sample in metric.samples]
    stddev = None if metric.stddev is None else metric.stddev * scale
    return metric.model_copy(update={"unit": unit, "samples": samples, "stddev": stddev})


def _finish(entry: Entry, draft: _Draft, siblings: Sequence[_Draft], accepted: Sequence[str]) -> Row:
    fields, result = draft.fields, entry.result
    if "verdict" not in fields:
        leader = next(other for other in siblings if other.metric == fields["follows"])
        fields = fields | _following(fields, leader.fields)
    causes = list(fields.get("causes", []))
    is_worse = fields["verdict"] == "regressed" or fields.get("doubt") == "suspect"
    is_accepted = is_worse and entry.matches(accepted)
    if not fields["follows"]:
        if is_worse and not is_accepted:
            causes.append("regression")
        if fields["verdict"] == "invalid" or (fields.get("doubt") == "unbounded" and not entry.matches(accepted)):
            causes.append("missing")
        if fields["verdict"] in ("invalid", "inconclusive") and family(draft.metric, None) in TIMINGS:
            causes.append("inconclusive")
    fields = fields | {"causes": causes, "accepted": is_accepted}
    if result.head and result.head.golden and fields.get("head") is not None:
        fields |= _against_golden(result.head.golden, draft.metric, fields, causes)
    return row_of(entry, draft.metric, **fields)


def _following(own: dict[str, Any], leader: dict[str, Any]) -> dict[str, Any]:
    """A metric that restates another takes its verdict, and its change, turned over if it runs the other way."""
    taken = {key: leader.get(key) for key in ("rule", "min_effect", "message")}
    taken["verdict"] = leader.get("verdict", "invalid")
    change, interval = leader.get("change"), leader.get("interval")
    if own["better"] == leader["better"]:
        return taken | {"change": change, "interval": interval}
    if change is not None and change > -1:
        taken["change"] = 1 / (1 + change) - 1
    if interval and interval[0] > -1:
        taken["interval"] = (1 / (1 + interval[1]) - 1, 1 / (1 + interval[0]) - 1)
    return taken


def _against_golden(golden: Golden, metric: str, fields: dict[str, Any], causes: list[str]) -> dict[str, Any]:
    stated = {
        "dispatch-count": golden.dispatch_count,
        "binary-size": golden.binary_size,
        "transient-memory": golden.transient_memory,
        "latency": golden.latency,
    }.get(metric)
    if stated is None or abs(stated) > _LARGEST:
        return {}
    if metric == "latency":
        allowance, stage, found = golden.latency_tolerance, "measure", f"{fields['head']:.4g}"
    else:
        allowance, stage, found = 0, "compile", f"{fields['head']:.15g}"
    if fields["head"] <= stated * (1 + allowance):
        return {"golden": stated}
    excess = f"more than {allowance * 100:g}% above" if allowance else "above"
    return {
        "golden": stated,
        "verdict": "regressed" if fields["verdict"] == "regressed" else "failed",
        "stage": stage,
        "message": f"{metric} {found} is {excess} its golden, {stated:.15g}",
        "causes": [*causes, "golden"],
    }
