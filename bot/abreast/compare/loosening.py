"""Where head asks less of a benchmark than base did. A reviewer should see each, since none fails the gate."""

from collections.abc import Iterator

from abreast.compare.paired import min_effect_of
from abreast.schema.expectations import Golden, Limits, Tolerance
from abreast.schema.results import Outcome


def loosened(base: Outcome, head: Outcome) -> list[str]:
    if base.commit:  # Of what was expected, history keeps only the minimum effects.
        return list(_min_effects(base, head))
    if head.status == "skipped":
        return [] if base.status == "skipped" else [f"newly skipped: {head.message}"]
    found = []
    if head.xfail and (base.xfail is None or base.xfail.stage != head.xfail.stage):
        found.append(f"new xfail at {head.xfail.stage}: {head.xfail.reason}")
    if base.options.get("measure", True) and not head.options.get("measure", True):
        found.append("it is no longer timed (measure = false)")
    if base.checked and head.checked and base.checked.against != "runs" and head.checked.against == "runs":
        found.append(f"outputs are no longer compared (check was {base.checked.against})")
    if base.tolerance != head.tolerance and base.status != "skipped":
        found += _tolerances(base.tolerance or Tolerance(), head.tolerance or Tolerance())
    if base.golden and base.golden != head.golden:
        found += _goldens(base.golden, head.golden or Golden())
    return found + list(_min_effects(base, head))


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
            old = min_effect_of(name, base.metrics[name].min_effect)
            if metric.min_effect > old:
                yield f"min-effect of {name} {old * 100:g}% → {metric.min_effect * 100:g}% (base's is applied)"


def _figure(value: float | None) -> str:
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
