"""What was let pass without a proof, and what to do about a red check."""

import re
from dataclasses import dataclass

from abreast.compare.gate import waivers
from abreast.compare.metrics import NOT_MEASURED
from abreast.report.table import COMMENT_ROWS, Cell, Layout, Table, clip_name
from abreast.schema.gate import ACCEPT_CHANGE, ACCEPT_REGRESSION, Obligation
from abreast.schema.report import Report

_GLOBS = 8
_GLOB_LENGTH = 100
_UNFIT = re.compile(r"[^\w./:=+-]")  # In a glob, `?` stands for each, so the line is safe to show and to paste.
_STANDING_OWNERS = (waivers.BASE, waivers.MODEL, waivers.OPTIONAL, waivers.POLICY)


@dataclass(frozen=True)
class Advice:
    """A sentence of advice around something to type."""

    before: str
    code: str
    after: str


def table(report: Report, layout: Layout) -> list[Table]:
    """What a person decided on this pull request comes first."""

    def cells(obligation: Obligation) -> list[Cell | str]:
        name = Cell(clip_name(obligation.name, layout.name_length))
        return [name, obligation.by or "", obligation.why.partition("\n")[0]]

    waived = [obligation for obligation in report.ledger if obligation.status == "waived"]
    waived.sort(key=lambda obligation: obligation.by in _STANDING_OWNERS)
    return layout.table("Waivers", ["What", "Owner", "Why"], waived, cells)


def advice(report: Report) -> list[Advice]:
    """The lines that would accept what blocks, and the label that a maintainer would add."""
    regressions, changes = _globs(report, ACCEPT_REGRESSION), _globs(report, ACCEPT_CHANGE)
    steps: list[Advice] = []
    if report.advisory:
        return steps
    if any(shard.base and shard.base.origin == "file" for shard in report.shards):  # There is no description.
        if changes:
            options = " ".join(f"--accept-change '{glob}'" for glob in changes)
            steps.append(Advice("If that is intended, add", options, "to the command"))
        if any(obligation.blocks and obligation.why.endswith(NOT_MEASURED) for obligation in report.ledger):
            steps.append(Advice("To time what a run found identical, add", "--time-identical", "to that run"))
        return steps
    steps += _remedies(report)
    if regressions:
        steps.append(_directive("If a regression is intended, add", ACCEPT_REGRESSION, regressions, report))
    if changes:
        steps.append(_directive("To accept what differs, is gone or has no base, add", ACCEPT_CHANGE, changes, report))
    if any(reason.cause == "maintainer" for reason in report.reasons):
        steps.append(Advice("A maintainer who agrees adds the label", ACCEPT_CHANGE, "after the last push"))
    return steps


def _remedies(report: Report) -> list[Advice]:
    """For what blocks and cannot be accepted."""
    blocking = [entry for entry in report.ledger if entry.blocks and entry.accepted_with is None]
    of_benchmarks = {tuple(entry.causes) for entry in blocking if entry.kind == "benchmark"}
    has_lost_a_job = any(entry.status != "pending" and entry.kind == "job" for entry in blocking)
    steps, update = [], "abreast goldens update RESULTS"
    if has_lost_a_job or any("missing" in causes for causes in of_benchmarks):
        steps.append(
            Advice("Mend what the job's log shows, and run it again. On GitHub,", "Re-run failed jobs", "does that")
        )
    if ("failure",) in of_benchmarks:
        steps.append(Advice("Mend each failure. If one is expected for now,", update, "adds its xfail"))
    if any("xpass" in causes or "golden" in causes for causes in of_benchmarks):
        steps.append(Advice("If an xfail or a golden is out of date,", update, "corrects it"))
    if any(reason.cause == "inconclusive" for reason in report.reasons):
        steps.append(Advice("To decide an inconclusive timing, raise", "budget", "or use a quieter runner"))
    return steps


def _directive(lead: str, directive: str, globs: list[str], report: Report) -> Advice:
    after = "to the description"
    if report.needs_approval:
        after += f", and then ask a maintainer to add the label {directive}"
    return Advice(lead, f"{directive}: {', '.join(globs)}", after)


def _globs(report: Report, directive: str) -> list[str]:
    """The narrowest short list that covers all that the directive can waive."""
    blocking = [entry for entry in report.ledger if entry.accepted_with == directive and entry.blocks]
    if not blocking:
        return []
    models = {row.benchmark: row.model for row in report.rows}
    by_id, by_model, by_target = [], [], []
    for obligation in blocking:
        by_id.append(obligation.subject)
        by_model.append(models.get(obligation.subject, obligation.subject))
        by_target.append(obligation.target or obligation.subject)
    if directive == ACCEPT_REGRESSION:
        return _first_short([by_model], COMMENT_ROWS) or ["MODEL", "…"]
    gone = set(by_id)
    staying = {model for name, model in models.items() if name not in gone}
    # A model's name would also cover whatever else of it goes later.
    narrowest = [name if model in staying else model for name, model in zip(by_id, by_model, strict=True)]
    return _first_short([narrowest, by_model, by_target], _GLOBS) or ["*"]


def _first_short(choices: list[list[str]], limit: int) -> list[str] | None:
    for names in choices:
        globs = list(dict.fromkeys(map(_glob, names)))
        if len(globs) <= limit:
            return globs
    return None


def _glob(name: str) -> str:
    glob = _UNFIT.sub("?", name)
    if len(glob) > _GLOB_LENGTH:
        return glob[:_GLOB_LENGTH] + "*"
    return glob
