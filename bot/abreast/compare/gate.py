"""The gate: which findings fail the check."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from abreast.compare.failures import first_line
from abreast.schema.gate import Cause, GatePolicy
from abreast.schema.report import OUTPUTS, Reason, Report

_NAMED = 3
_LEAD_INS: dict[Cause, str] = {
    "plan": "Planning failed",
    "missing": "Incomplete results",
    "failure": "Failed",
    "xpass": "Passed unexpectedly",
    "golden": "Above its golden",
    "regression": "Regressed",
    "shared-failure": "Failed, as on base",
    "inconclusive": "Inconclusive",
    "removed": "Removed",
}


def reasons(report: Report, policy: GatePolicy) -> list[Reason]:
    """One for each cause that the policy fails on and that the report holds."""
    names: dict[Cause, list[str]] = defaultdict(list)
    for cause, name in _findings(report):
        names[cause].append(name)
    return [
        Reason(cause=cause, text=f"{_LEAD_INS[cause]}: {_some(names[cause])}")
        for cause in get_args(Cause)
        if names[cause] and cause in policy.fail_on
    ]


def only_waiting(report: Report, policy: GatePolicy) -> bool:
    """Whether the gate would pass but for the jobs that have yet to finish."""
    pending = sum(shard.state == "pending" and shard.required for shard in report.shards)
    blocking = sum(cause in policy.fail_on for cause, _ in _findings(report))
    return "missing" in policy.fail_on and blocking == pending > 0


def _findings(report: Report) -> Iterator[tuple[Cause, str]]:
    if report.plan_error:
        yield "plan", report.plan_error
    for name, conclusion in report.failed_jobs.items():
        yield "failure", f"the job {name} ({conclusion})"
    for shard in report.shards:
        if shard.required and shard.state != "complete":
            why = shard.message or {"pending": "still queued or running"}.get(shard.state, "it sent none")
            yield "failure" if shard.state == "failed" else "missing", f"{shard.name}: {first_line(why)}"
    all_complete = all(shard.state == "complete" for shard in report.shards)
    yield from (("missing", f'no benchmark matches "{glob}"') for glob in report.unmatched)
    nothing = not (report.rows or report.kernels or report.unmatched)
    if nothing and all_complete and any(shard.required for shard in report.shards):
        yield "missing", "no benchmark ran"
    for kernel in report.kernels:
        if kernel.required:
            yield from ((cause, f"the kernel {kernel.name}") for cause in kernel.causes)
    for row in report.rows:
        if row.required:
            name = row.benchmark if row.metric == OUTPUTS else f"{row.benchmark} ({row.metric})"
            yield from ((cause, name) for cause in row.causes)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return "; ".join(names[:_NAMED]) + more
