"""The one line that gives the verdict."""

from collections import Counter
from dataclasses import dataclass

from abreast.report.numbers import count
from abreast.report.selection import Rows, open_obligations
from abreast.schema.report import TIMINGS, Family, Report

_WORDS = {"incomparable": "not compared"}


@dataclass(frozen=True)
class Phrase:
    text: str
    strong: bool = False


def commits(report: Report) -> str:
    """What follows the "@"."""
    if not report.head:
        return ""
    if not report.base:
        return f"commit {short(report.head)}"
    return f"commit {short(report.head)} (vs. base {short(report.base)})"


def short(commit: str) -> str:
    return commit[:7] if len(commit) in (40, 64) else commit[:40]


def headline(report: Report, rows: Rows) -> list[list[Phrase]]:
    """Groups of phrases."""
    groups = [_trouble(report, rows) + _changes(rows), _nothing_to_compare(report, rows), _outputs(report, rows)]
    return [*filter(None, groups), [_gate(report)]]


def _trouble(report: Report, rows: Rows) -> list[Phrase]:
    states = Counter(shard.state for shard in report.shards)
    lost = states["missing"] + states["unfinished"]
    kernels = sum("failure" in kernel.causes for kernel in report.kernels)
    failed, xpassed, golden = len(rows.failures(shared=False)), len(rows.of("outputs", "xpassed")), rows.over_golden()
    idle = len(open_obligations(report, "target", "ran"))
    removed_targets = sum(target.status == "refuted" for target in open_obligations(report, "target", "kept"))
    found = [
        (report.plan_error, "planning failed"),
        (lost, f"results missing from {count(lost, 'job')}"),
        (states["duplicate"], f"duplicate results from {count(states['duplicate'], 'job')}"),
        (states["mismatched"], f"wrong results from {count(states['mismatched'], 'job')}"),
        (states["failed"], f"head could not run in {count(states['failed'], 'job')}"),
        (report.failed_jobs, f"{count(len(report.failed_jobs), 'CI job')} did not succeed"),
        (report.unmatched, count(len(report.unmatched), "unknown model")),
        (idle, f"nothing proven on {count(idle, 'target')}"),
        (removed_targets, f"{count(removed_targets, 'target')} removed"),
        (failed, f"{failed:,} failed"),
        (kernels, f"{count(kernels, 'kernel')} failed"),
        (xpassed, f"{xpassed:,} passed unexpectedly"),
        (golden, f"{count(len(golden), 'golden')} broken"),
    ]
    phrases = [Phrase(text, strong=True) for present, text in found if present]
    if shared := rows.failures(shared=True):
        phrases.append(Phrase(f"{len(shared):,} failing on base too"))
    return phrases


def _changes(rows: Rows) -> list[Phrase]:
    phrases = _regressed(rows, TIMINGS, None)
    for verdict in ("improved", "unchanged", "identical", "inconclusive", "incomparable", "invalid"):
        if found := rows.of(TIMINGS, verdict):
            phrases.append(Phrase(f"{len(found):,} {_WORDS.get(verdict, verdict)}"))
    if phrases and (new := rows.of(TIMINGS, "new")):
        phrases.append(Phrase(f"{len(new):,} new"))
    if removed := rows.removed():
        phrases.append(Phrase(f"{len(removed):,} missing"))
    return phrases + _regressed(rows, "compile", "compilation metric") + _regressed(rows, "memory", "memory peak")


def _regressed(rows: Rows, families: Family | tuple[Family, ...], noun: str | None) -> list[Phrase]:
    found = rows.of(families, "regressed")
    if not found:
        return []
    text = f"{len(found):,} regressed"
    if noun:
        text = f"{count(len(found), noun)} regressed"
    accepted = sum(row.accepted for row in found)
    if accepted == len(found):
        text += " (accepted)"
    elif accepted:
        text += f" ({accepted:,} accepted)"
    return [Phrase(text, strong=accepted < len(found))]


def _nothing_to_compare(report: Report, rows: Rows) -> list[Phrase]:
    if not rows.of("outputs"):
        if report.passed and not report.shards:
            return [Phrase("no benchmarks were asked for")]
        return []
    bases = [shard.base for shard in report.shards if shard.base]
    if bases and all(base.error for base in bases):
        return [Phrase("base could not run, so there is nothing to compare")]
    new = rows.of(TIMINGS, "new")
    if not bases or (new and len(new) == len(rows.of(TIMINGS))):
        return [Phrase("no previous results to compare")]
    return []


def _outputs(report: Report, rows: Rows) -> list[Phrase]:
    if all(shard.head and shard.head.origin == "file" for shard in report.shards):  # Other tools check no outputs.
        return []
    tried = rows.of("outputs", "passed", "failed", "xfailed", "xpassed")
    ran = [row for row in tried if row.outputs != "not-run"]
    compiled = sum(row.outputs == "not-run" for row in rows.of("outputs", "passed", "xpassed"))
    phrases = []
    if any(row.outputs in ("match", "changed") or (row.outputs is None and row.stage == "check") for row in ran):
        phrases.append(Phrase(f"outputs match on {sum(row.outputs == 'match' for row in ran):,} of {len(ran):,}"))
    elif any(row.outputs for row in ran):
        phrases.append(Phrase("outputs were not compared"))
    if compiled:
        phrases.append(Phrase(f"{compiled:,} compiled only"))
    return phrases


def _gate(report: Report) -> Phrase:
    if report.waiting:
        awaited = []
        if jobs := sum(shard.state == "pending" for shard in report.shards):
            awaited.append(count(jobs, "job"))
        if any(reason.cause == "maintainer" for reason in report.reasons):
            awaited.append("a maintainer")
        return Phrase(f"⏳ waiting for {' and '.join(awaited)}")
    if report.advisory:
        return Phrase(f"{'✅' if report.passed else '❌'} dispatched run, which does not affect the check")
    if report.passed:
        return Phrase("✅ check passes")
    return Phrase("❌ check fails", strong=True)
