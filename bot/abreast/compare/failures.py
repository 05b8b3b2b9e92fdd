"""Which failures were expected."""

from abreast.schema.results import Outcome


def fails_as_expected(outcome: Outcome) -> bool:
    return outcome.status == "failed" and outcome.xfail is not None and outcome.xfail.stage == outcome.stage


def fails_unexpectedly(outcome: Outcome | None) -> bool:
    return outcome is not None and outcome.status == "failed" and not fails_as_expected(outcome)
