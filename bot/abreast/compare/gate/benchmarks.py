"""What each benchmark owes: to work, to be no slower than base, to keep within its goldens, and to stay."""

from collections.abc import Iterator, Sequence
from functools import partial

from abreast.compare.entries import Entry
from abreast.compare.failures import difference_of
from abreast.compare.gate import waivers
from abreast.compare.gate.claims import Owed
from abreast.compare.outcomes import unknown_base
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPT_REGRESSION, Claim, Obligation
from abreast.schema.names import any_fits
from abreast.schema.plan import Plan
from abreast.schema.report import COMPILE_METRICS, Row
from abreast.schema.results import Outcome
from abreast.schema.units import is_time


def obligations(entry: Entry, outputs: Row, figures: Sequence[Row], plan: Plan) -> Iterator[Obligation]:
    found = [_works(entry, outputs)]
    head = entry.result.head
    leading = [row for row in figures if not row.follows]
    if head and head.status == "passed":
        found += _untimed(entry, head, leading)
    if head:
        found += _base(entry, outputs, leading, plan)
    for row in leading:
        found += _figure(entry, row)
    if outputs.loosened:
        found.append(_asked_for_less(entry, "; ".join(outputs.loosened), plan))
    for obligation in found:
        yield waivers.excused(obligation, plan, entry.required, partial(_is_named, entry, obligation))


def _is_named(entry: Entry, obligation: Obligation, globs: Sequence[str]) -> bool:
    if obligation.accepted_with == ACCEPT_CHANGE and any_fits(globs, entry.result.target):
        return True
    return entry.matches(globs)


def _owed(entry: Entry, claim: Claim, metric: str | None = None) -> Owed:
    return Owed("benchmark", entry.result.id, claim, entry.result.target, metric)


def _is_to_run(entry: Entry) -> bool:
    head = entry.result.head
    return entry.file.mode != "compile" and not (head and head.is_compile_only)


def _works(entry: Entry, row: Row) -> Obligation:
    owed = _owed(entry, "correct" if _is_to_run(entry) else "compiles")
    head, why = entry.result.head, row.message or row.verdict
    if "removed" in row.causes:
        return _owed(entry, "kept").refuted(why, "removed", accepted_with=ACCEPT_CHANGE)
    if head is None:
        return owed.unproven(why)
    if head.machine_fault:
        return owed.unproven(f"the runner could not do the work: {why}", *row.causes)
    if "shared-failure" in row.causes:
        return owed.refuted(f"base fails too: {why}", *row.causes)
    if difference_of(head) and not head.xfail:
        return owed.refuted(why, "failure", accepted_with=ACCEPT_CHANGE)
    if row.causes:
        return owed.refuted(why, *row.causes)
    if row.verdict == "xfailed":
        return owed.waived(waivers.MODEL, f"xfail: {why}")
    if head.status == "skipped":
        return owed.waived(waivers.MODEL, f"skip: {why}")
    if owed.claim == "compiles":
        return owed.proven("it compiled")
    if row.outputs == "not-run":
        return owed.unproven(f"it stopped after the stage {head.stage}")
    if row.verdict == "skipped":
        return owed.waived(waivers.MODEL, f"xfail: {why}")
    if head.checked and head.checked.uncompared:
        why = f"its outputs could not be compared with base's: {head.checked.uncompared}"
        return owed.unproven(why, accepted_with=ACCEPT_CHANGE)
    return owed.proven("its outputs match" if row.outputs == "match" else "it ran")


def _untimed(entry: Entry, head: Outcome, figures: Sequence[Row]) -> Iterator[Obligation]:
    """The timings that were owed and have no row."""
    measured = {row.metric for row in figures if row.verdict != "missing"}
    # A driver's own row has no figure: each name in its results has a row.
    if entry.timed and head.stage != "measure" and measured.issubset(COMPILE_METRICS):
        yield _owed(entry, "not-slower", "latency").unproven("it was not timed")
    has_golden = head.golden is not None and head.golden.latency is not None
    has_latency = any(row.metric == "latency" and row.head is not None for row in figures)
    if has_golden and not has_latency and _is_to_run(entry) and not head.options.get("results"):
        yield _owed(entry, "within-golden", "latency").unproven("it has a latency golden, and was not timed")


def _base(entry: Entry, outputs: Row, figures: Sequence[Row], plan: Plan) -> Iterator[Obligation]:
    """One obligation stands for all the figures that had nothing to be compared with."""
    alone = [row for row in figures if row.change is None and row.head is not None and row.rule is None]
    if not alone or not entry.compared:
        return
    owed = _owed(entry, "not-slower")
    unlike = next((row.message for row in alone if row.verdict == "incomparable" and not row.causes), None)
    unlike = entry.result.incomparable or unlike
    if why := unknown_base(entry):
        yield owed.unproven(why, accepted_with=ACCEPT_CHANGE)
    elif outputs.base_problem:
        yield owed.waived(waivers.BASE, outputs.base_problem)
    elif unlike and entry.file.base and entry.file.base.origin == "checkout":
        yield _asked_for_less(entry, f"it cannot be compared: {unlike}", plan)
    elif unlike:
        yield owed.unproven(f"it cannot be compared: {unlike}", "inconclusive", accepted_with=ACCEPT_CHANGE)


def _figure(entry: Entry, row: Row) -> Iterator[Obligation]:
    owed = _owed(entry, "not-slower", row.metric)
    why = row.message or row.verdict
    if "removed" in row.causes:
        yield _owed(entry, "kept", row.metric).refuted(why, "removed", accepted_with=ACCEPT_CHANGE)
    elif row.verdict == "regressed":
        yield owed.refuted("it regressed", "regression", size=row.change, accepted_with=ACCEPT_REGRESSION)
    elif row.doubt == "unbounded":
        yield owed.unproven(why, "missing", accepted_with=ACCEPT_REGRESSION)
    elif "missing" in row.causes:
        causes = [cause for cause in row.causes if cause != "golden"]
        # Only a fault in base's figure can be accepted: head's is the author's to mend.
        of_base = row.head is not None and (row.head > 0 or not is_time(row.unit))
        yield owed.unproven(why, *causes, accepted_with=ACCEPT_CHANGE if of_base else None)
    elif row.doubt == "suspect":
        yield owed.unproven(why, "regression", size=row.change, accepted_with=ACCEPT_REGRESSION)
    elif "inconclusive" in row.causes:
        yield owed.unproven("its timing is inconclusive", "inconclusive", size=row.change)
    elif row.verdict in ("improved", "unchanged", "identical"):
        yield owed.proven(row.verdict, row.change)
    elif row.verdict == "new":
        yield owed.proven("it was measured, and base has no such figure")

    golden = _owed(entry, "within-golden", row.metric)
    if "golden" in row.causes:
        yield golden.refuted(why, "golden", size=row.excess)
    elif row.golden is not None:
        yield golden.proven("it is within its golden")


def _asked_for_less(entry: Entry, why: str, plan: Plan) -> Obligation:
    approved = plan.approval(ACCEPT_CHANGE) is not None
    return waivers.asked_for_less(_owed(entry, "not-reduced"), why, plan, approved)
