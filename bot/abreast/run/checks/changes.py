"""What a difference from base means: nothing, a new definition of the model, or a change that must be accepted."""

from dataclasses import replace

from abreast.api import StageFailed
from abreast.run import driver
from abreast.run.checks import definitions, own, with_base
from abreast.run.checks.calls import Verdict
from abreast.run.trial import Trial, WrongOutputs


def against_base(head: Trial, base: Trial) -> Trial:
    """Head has passed its own check, and base has been given its inputs."""
    assert head.checked is not None
    try:
        verdict = with_base.compare(head, base)
        if verdict is None:
            return without_base(head, str(base.end)) if base.failure and base.failure.machine_fault else head
        if verdict.problem:
            return _differing(head, base, verdict)
    except with_base.BaseUnknown as unknown:
        return without_base(head, str(unknown))
    if head.checked.against == "expected" and definitions.has_changed(head, base):
        head = _noted(head, changed=with_base.first_difference(head, base))
    return _agreeing(head, verdict)


def beyond_a_shared_failure(head: Trial, base: Trial) -> Trial:
    """Where both sides miss their references, those references can still show that head has a fault of its own."""
    if not (isinstance(head.end, WrongOutputs) and isinstance(base.end, WrongOutputs)):
        return head
    excused = replace(head, end=None)
    if not (with_base.goes_by_references(excused) and own.needs_base(excused)):
        return head
    held = driver.attempt(excused, "check", lambda _builder: against_base(excused, base))
    assert held.checked is not None
    if why := held.end or held.checked.uncompared:
        message = f"{head.end} Its outputs could not be compared with base's: {why}"
        return replace(head, end=StageFailed(message, machine_fault=True))
    if not held.checked.differs:
        return head
    failure = StageFailed(f"{held.checked.differs} It also fails as base does. {head.end}")
    return replace(head, end=failure, checked=held.checked)


def _agreeing(head: Trial, verdict: Verdict) -> Trial:
    assert head.checked is not None
    if head.checked.against == "runs":
        return replace(head, checked=own.as_checked("base", verdict))
    return _noted(head, notes=list(dict.fromkeys([*head.checked.notes, *verdict.notes])))


def _differing(head: Trial, base: Trial, verdict: Verdict) -> Trial:
    assert head.checked is not None
    if head.checked.against == "runs":
        head = _noted(head, against="base", largest_error=verdict.largest_error)
    if definitions.has_changed(head, base) and _is_explained(head, base):
        return _noted(head, changed=verdict.problem)
    return _noted(replace(head, right=verdict.right), differs=verdict.problem)


def _is_explained(head: Trial, base: Trial) -> bool:
    """Whether base's own definition still gives base's outputs when it runs on head's code."""
    old = driver.advance(driver.begin(definitions.bases_model_on_head(head, base), head.side), "check")
    if isinstance(old.end, WrongOutputs):
        if not isinstance(base.end, WrongOutputs):
            return False
        old = replace(old, end=None)
    if not old.ok:  # The code that it uses has changed its interface, so nothing tells the two changes apart.
        return definitions.is_another_model(head, base)
    if not with_base.other_inputs(old, base):
        base = with_base.on_heads_inputs(old, base)
    found = with_base.compare(old, base)
    return found is not None and found.problem is None


def without_base(head: Trial, why: str) -> Trial:
    """Base has the benchmark, but the runner could not get its outputs."""
    return _noted(head, uncompared=why.partition("\n")[0]) if own.needs_base(head) else head


def _noted(trial: Trial, **fields: object) -> Trial:
    assert trial.checked is not None
    return replace(trial, checked=trial.checked.model_copy(update=fields))
