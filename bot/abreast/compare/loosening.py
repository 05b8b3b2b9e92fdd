"""Where head asks less of a benchmark than base did."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from abreast.compare.stats.paired import min_effect_of
from abreast.schema.records import Stage
from abreast.schema.results import Outcome
from abreast.schema.settings.expectations import Check, Golden, Limits, Tolerance, Xfail
from abreast.schema.settings.model import Options

_UNTIMED = "it is no longer timed (measure = false)"
_STRONGEST_FIRST: tuple[Check, ...] = ("expected", "reference", "base", "runs")
_STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True)
class Asked:
    """What one side's files ask of a benchmark."""

    options: Options
    check: Check  # What its outputs are compared with, where there is a base.


def loosened_options(base: Asked, head: Asked) -> list[str]:
    """By the files alone. What `loosened` also finds has the same words here, so that a report can list it once."""
    old, new = base.options, head.options
    if old.skip:  # Nothing is less than that.
        return []
    if new.skip:
        return [f"newly skipped: {new.skip}"]
    found = list(_xfails(old.xfail or None, new.xfail or None))
    if new.compile_only and not old.compile_only:
        found.append("it is no longer run (compile-only)")
    if old.measure and not new.measure:
        found.append(_UNTIMED)
    if base.check == "expected" and new.expected is None:
        found.append("its expected outputs are dropped")
    found += _checks(base.check, head.check)
    if old.results and not new.results:
        found.append("its driver's results are no longer read")
    found += _tolerances(old.tolerance, new.tolerance, _limits_add_up(dict(new)))
    found += _goldens(old.golden, new.golden)
    before, after = _stated_effects(old), _stated_effects(new)
    for name in {**before, **after}:
        found += _min_effect(name, before.get(name), after.get(name))
    return found


def loosened(base: Outcome, head: Outcome) -> list[str]:
    """By what became of the benchmark on both sides."""
    if base.commit:  # Of what was expected, history keeps only the minimum effects.
        return list(_min_effects(base, head))
    if base.status == "skipped" or head.machine_fault:
        return []
    if head.status == "skipped":
        return [f"newly skipped: {head.message}"]
    found = list(_xfails(base.xfail, head.xfail))
    if base.options.get("measure", True) and not head.options.get("measure", True):
        found.append(_UNTIMED)
    if base.checked and head.checked and head.checked.against == "runs":
        found += _checks(base.checked.against, head.checked.against)
    if base.tolerance != head.tolerance:
        found += _tolerances(base.tolerance or Tolerance(), head.tolerance or Tolerance(), _limits_add_up(head.options))
    if base.golden and base.golden != head.golden:
        found += _goldens(base.golden, head.golden or Golden())
    return found + list(_min_effects(base, head))


def _xfails(base: Xfail | None, head: Xfail | None) -> Iterator[str]:
    if head is None:
        return
    is_earlier = base is None or _STAGES.index(head.stages[0]) < _STAGES.index(base.stages[0])
    if is_earlier or (base and set(head.stages) > set(base.stages)):
        yield f"new xfail at {head.where}: {head.reason}"


def _checks(base: Check, head: Check) -> Iterator[str]:
    if _STRONGEST_FIRST.index(head) <= _STRONGEST_FIRST.index(base):
        return
    if head == "runs":
        yield f"outputs are no longer compared (check was {base})"
    else:
        yield f"check {base} → {head}"


def _limits_add_up(options: Mapping[str, object]) -> bool:
    """Under PyTorch a further limit may replace another: that of a lower precision, of a gradient or of a kernel."""
    return any(options.get(source) for source in ("onnx", "mlir", "modules"))


def _tolerances(base: Tolerance, head: Tolerance, add_up: bool) -> Iterator[str]:
    overall = _limits(base, head, add_up)
    yield from overall
    for dtype in {**base.dtypes, **head.dtypes}:
        own = _limits(_of(base, dtype), _of(head, dtype), add_up)
        yield from (f"{dtype}: {change}" for change in own if change not in overall)
    for output in {**base.outputs, **head.outputs}:
        found: dict[str, None] = {}
        for own_type in ("", *base.dtypes, *head.dtypes):  # Its type is not known here.
            found |= dict.fromkeys(_limits(_of(base, own_type, output), _of(head, own_type, output), add_up))
        yield from (f"output {output}: {change}" for change in found if change not in overall)


def _of(tolerance: Tolerance, dtype: str, output: str | None = None) -> Limits:
    own = tolerance.outputs.get(output or "", Limits())
    return tolerance.for_dtype(dtype).model_copy(update={name: value for name, value in own if value is not None})


def _limits(base: Limits, head: Limits, add_up: bool) -> list[str]:
    names = [name for name in Limits.model_fields if _may_be_looser(name, base, head, add_up)]
    return [_change(name, getattr(base, name), getattr(head, name)) for name in names]


def _may_be_looser(name: str, base: Limits, head: Limits, add_up: bool) -> bool:
    old, new = getattr(base, name), getattr(head, name)
    if old == new:
        return False
    if name == "agreement":
        return base.top_k is not None and _agreement(head) < _agreement(base)
    if name in ("atol", "rtol"):
        if new == 0 or (add_up and not _tests_elements(base)):
            return False
        # An unset one follows the dtype, which is not known here.
        return old is None or new is None or bool(new > old)
    if old is None:  # A cosine or a top-k is a further test, unless it turns that of each element off.
        replaces = _tests_elements(base) and not _tests_elements(head)
        return replaces or not add_up
    return new is None or name == "top_k" or bool(new < old)


def _tests_elements(limits: Limits) -> bool:
    return (limits.cosine, limits.top_k) == (None, None) or (limits.atol, limits.rtol) != (None, None)


def _agreement(limits: Limits) -> float:
    if limits.agreement is None:
        return 1
    return limits.agreement


def _goldens(base: Golden, head: Golden) -> Iterator[str]:
    keeps_latency = base.latency is None or _latency_ceiling(head) <= _latency_ceiling(base)
    for name, old in base:
        new = getattr(head, name)
        if keeps_latency and name in ("latency", "latency_tolerance"):
            continue
        if old is not None and (new is None or new > old):
            yield f"golden {_change(name, old, new)}"


def _latency_ceiling(golden: Golden) -> float:
    if golden.latency is None:
        return math.inf
    return golden.latency * (1 + golden.latency_tolerance)


def _change(name: str, old: float | None, new: float | None) -> str:
    return f"{name.replace('_', '-')} {_figure(old)} → {_figure(new)}"


def _min_effects(base: Outcome, head: Outcome) -> Iterator[str]:
    for name, metric in head.metrics.items():
        if name in base.metrics and metric.min_effect is not None and not metric.follows:
            yield from _min_effect(name, base.metrics[name].min_effect, metric.min_effect)


def _min_effect(metric: str, base: float | None, head: float | None) -> Iterator[str]:
    old, new = min_effect_of(metric, base), min_effect_of(metric, head)
    if new > old:
        yield f"min-effect of {metric} {old * 100:g}% → {new * 100:g}% (base's is applied)"


def _stated_effects(options: Options) -> dict[str, float]:
    if options.min_effect is None:
        return {}
    if isinstance(options.min_effect, dict):
        return options.min_effect
    return {"latency": options.min_effect}


def _figure(value: float | None) -> str:
    if value is None:
        return "unset"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
