"""What a difference from base means: nothing, a new definition of the model, or a change that must be accepted."""

from dataclasses import replace

from abreast.run import driver
from abreast.run.checks import definitions, own, with_base
from abreast.run.checks.calls import Verdict
from abreast.run.trial import Trial, WrongOutputs


def against_base(head: Trial, base: Trial, incomparable: str | None) -> Trial:
    """Head has passed its own check, and base has been given its inputs."""
    assert head.checked is not None
    try:
        verdict = None if incomparable else with_base.compare(head, base)
        if verdict is None and not incomparable:
            return without_base(head, str(base.end)) if base.failure and base.failure.machine_fault else head
        if verdict and not verdict.problem:
            return _agreeing(head, verdict)
        return _differing(head, base, verdict)
    except with_base.BaseUnknown as unknown:
        return without_base(head, str(unknown))


def _agreeing(head: Trial, verdict: Verdict) -> Trial:
    assert head.checked is not None
    if head.checked.against == "runs":
        return replace(head, checked=own.as_checked("base", verdict))
    return _noted(head, notes=list(dict.fromkeys([*head.checked.notes, *verdict.notes])))


def _differing(head: Trial, base: Trial, verdict: Verdict | None) -> Trial:
    """With no verdict, the inputs have changed shape."""
    assert head.checked is not None
    is_redefined = definitions.has_changed(head, base)
    if verdict and with_base.only_moved_within_expected(head, base):
        return _noted(head, changed=verdict.problem if is_redefined else None)
    unexplained = _left_unexplained(head, base, verdict) if is_redefined else verdict
    found = unexplained or verdict
    if found is None:
        return head
    if head.checked.against == "runs":
        head = _noted(head, against="base", largest_error=found.largest_error)
    if unexplained:
        return _noted(replace(head, right=unexplained.right), differs=unexplained.problem)
    return _noted(head, changed=found.problem)


def _left_unexplained(head: Trial, base: Trial, verdict: Verdict | None) -> Verdict | None:
    """How base's own definition differs from base, when it runs on head's code."""
    if definitions.takes_other_files_from_the_root(head, base):
        return None
    old = driver.advance(driver.begin(definitions.bases_model_on_head(head, base), head.side), "check")
    if isinstance(old.end, WrongOutputs):
        return Verdict(problem=f"{old.end} That is base's version of the model, on head's code.")
    if old.ok and not with_base.other_inputs(old, base):
        base = with_base.on_heads_inputs(old, base)
        found = with_base.compare(old, base)
        if found and found.problem and not with_base.only_moved_within_expected(old, base):
            return verdict or replace(found, right=None)
        return None
    # The code that it uses has changed its interface, so nothing tells the two changes apart.
    return None if definitions.states_another_model(head, base) else verdict


def without_base(head: Trial, why: str) -> Trial:
    """Base has the benchmark, but the runner could not get its outputs."""
    return _noted(head, uncompared=why.partition("\n")[0]) if own.needs_base(head) else head


def _noted(trial: Trial, **fields: object) -> Trial:
    assert trial.checked is not None
    return replace(trial, checked=trial.checked.model_copy(update=fields))
