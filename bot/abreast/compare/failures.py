"""Which failures were expected."""

from abreast.schema.report import LATENCIES
from abreast.schema.results import Outcome


def fails_as_expected(outcome: Outcome) -> bool:
    return fails_of_itself(outcome) and outcome.xfail is not None and outcome.stage in outcome.xfail.stages


def fails_of_itself(outcome: Outcome) -> bool:
    """A failure of the runner says nothing of the model, so nothing excuses it and it excuses nothing."""
    return outcome.status == "failed" and not outcome.machine_fault


def fails_unexpectedly(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.status == "failed" and not fails_as_expected(outcome)


def is_shared(base: Outcome | None, head: Outcome) -> bool:
    """Dropping an xfail is a claim that the model now works, so base's expected failure excuses nothing."""
    if base is None or not fails_unexpectedly(base) or (head.checked and head.checked.differs):
        return False
    return base.stage == head.stage and fails_of_itself(base) and fails_of_itself(head)


def difference_of(outcome: Outcome | None) -> str | None:
    """How its outputs differ from base's, if that is all that is wrong with it."""
    if outcome is None or outcome.checked is None or outcome.machine_fault:
        return None
    if outcome.status == "passed" or outcome.message == outcome.checked.differs:
        return outcome.checked.differs
    return None


def with_acceptance(outcome: Outcome, accepted: bool) -> Outcome:
    """An acceptance may come or go after the job has run. The one in force decides what a difference means."""
    difference = difference_of(outcome)
    if accepted and difference is None and outcome.checked:  # Its other failure stands, and base may share that.
        return outcome.model_copy(update={"checked": outcome.checked.model_copy(update={"differs": None})})
    if difference is None or outcome.xfail:
        return outcome
    if not accepted:
        return outcome.model_copy(update={"status": "failed", "stage": "check", "message": difference})
    stage = "check" if outcome.metrics.keys().isdisjoint(LATENCIES) else "measure"
    return outcome.model_copy(update={"status": "passed", "stage": stage, "message": None})


def first_line(error: str) -> str:
    """A side's error is one line, and then the end of its log, which is shown apart."""
    return error.partition("\n")[0].removesuffix(":")
