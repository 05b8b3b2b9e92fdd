"""Where head asks less of a benchmark than base did."""

from collections.abc import Iterator
from dataclasses import dataclass

from abreast.compare.paired import min_effect_of
from abreast.schema.expectations import Check, Golden, Limits, Tolerance, Xfail
from abreast.schema.model import Options
from abreast.schema.results import Outcome

_UNTIMED = "it is no longer timed (measure = false)"
_STRONGEST_FIRST: tuple[Check, ...] = ("expected", "reference", "base", "runs")


@dataclass(frozen=True)
class Asked:
    """What one side's files ask of a benchmark."""

    options: Options
    check: Check  # What its outputs are compared with, where there is a base.


def loosened_options(base: Asked, head: Asked) -> list[str]:
    """By the files alone. What `loosened` also finds has the same words here, so that a report can list it once."""
    old, new = base.options, head.options
    if new.skip:
        return [] if old.skip else [f"newly skipped: {new.skip}"]
    found = list(_xfails(old.xfail or None, new.xfail or None))
    if old.measure and not new.measure:
        found.append(_UNTIMED)
    if old.expected is not None and new.expected is None:
        found.append("its expected outputs are dropped")
    found += _checks(base.check, head.check)
    if old.kernels and not new.kernels:
        found.append("it no longer runs with the kernels")
    if old.results and not new.results:
        found.append("its driver's results are no longer read")
    found += _tolerances(old.tolerance, new.tolerance)
    if old.golden != Golden():
        found += _goldens(old.golden, new.golden)
    before, after = _stated_effects(old), _stated_effects(new)
    for name in {**before, **after}:
        found += _min_effect(name, before.get(name), after.get(name))
    return found


def loosened(base: Outcome, head: Outcome) -> list[str]:
    """By what became of the benchmark on both sides."""
    if base.commit:  # Of what was expected, history keeps only the minimum effects.
        return list(_min_effects(base, head))
    if head.status == "skipped":
        return [] if base.status == "skipped" or head.machine_fault else [f"newly skipped: {head.message}"]
    found = list(_xfails(base.xfail, head.xfail))
    if base.options.get("measure", True) and not head.options.get("measure", True):
        found.append(_UNTIMED)
    if base.checked and head.checked and head.checked.against == "runs":
        found += _checks(base.checked.against, head.checked.against)
    if base.tolerance != head.tolerance and base.status != "skipped":
        found += _tolerances(base.tolerance or Tolerance(), head.tolerance or Tolerance())
    if base.golden and base.golden != head.golden:
        found += _goldens(base.golden, head.golden or Golden())
    return found + list(_min_effects(base, head))


def _xfails(base: Xfail | None, head: Xfail | None) -> Iterator[str]:
    if head and (base is None or base.stage != head.stage):
        yield f"new xfail at {head.stage}: {head.reason}"


def _checks(base: Check, head: Check) -> Iterator[str]:
    if _STRONGEST_FIRST.index(head) <= _STRONGEST_FIRST.index(base):
        return
    if head == "runs":
        yield f"outputs are no longer compared (check was {base})"
    else:
        yield f"check {base} → {head}"


def _tolerances(base: Tolerance, head: Tolerance) -> Iterator[str]:
    overall = list(_limits(base, head))
    yield from overall
    for output in {**base.outputs, **head.outputs}:
        own = _limits(_for_output(base, output), _for_output(head, output))
        yield from (f"output {output}: {change}" for change in own if change not in overall)


def _for_output(tolerance: Tolerance, output: str) -> Limits:
    own = tolerance.outputs.get(output, Limits())
    return tolerance.model_copy(update={name: value for name, value in own if value is not None})


def _limits(base: Limits, head: Limits) -> Iterator[str]:
    """An unset limit follows the dtype, which is not known here, so setting or unsetting one is listed too."""
    for name in Limits.model_fields:
        old, new = getattr(base, name), getattr(head, name)
        if old == new:
            continue
        if old is None or new is None or name == "top_k" or (new > old) == (name in ("atol", "rtol")):
            yield f"{name.replace('_', '-')} {_figure(old)} → {_figure(new)}"


def _goldens(base: Golden, head: Golden) -> Iterator[str]:
    for name, old in base:
        new = getattr(head, name)
        if old is not None and (new is None or new > old):
            yield f"golden {name.replace('_', '-')} {_figure(old)} → {_figure(new)}"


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
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
