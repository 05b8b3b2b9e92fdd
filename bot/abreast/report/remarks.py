"""The sentences under the tables: all that a reader must know and that has no table in the comment."""

import math
import shlex
import statistics
from collections.abc import Iterator, Sequence

from abreast.compare.failures import first_line
from abreast.compare.stats import series
from abreast.report.headline import short
from abreast.report.numbers import change, count, percent
from abreast.report.selection import FIGURES, Rows, open_obligations, worst_first
from abreast.report.table import COMMENT_ROWS, clip, clip_name
from abreast.schema.gate import Obligation
from abreast.schema.report import OUTPUTS, TIMINGS, Report, Row
from abreast.schema.results import OTHER_PROCESSES

_QUANTIZED = "% of weights quantized"
_NAMED = 2
_COMMAND_LENGTH = 4000


def remarks(report: Report, rows: Rows) -> list[str]:
    unproven = _unproven(report)
    return [
        *_gate(report, unproven),
        *_loosened(report, rows),
        *_base(report, rows, unproven),
        *_outcomes(report, rows),
        *_doubts(rows, unproven),
        *_rules(rows),
        *_little_quantized(rows),
        *_shared_gpus(rows),
    ]


def geometric_mean(rows: Rows) -> str | None:
    """Over the benchmarks that both sides have."""
    judged = rows.of("latency", "regressed", "improved", "unchanged", "inconclusive", "identical")
    logs = []
    for row in judged:
        if row.verdict == "identical":
            logs.append(0.0)
        elif row.change is not None and row.change > -1:
            logs.append(math.log1p(row.change))
    if len(logs) < 2:
        return None
    change = math.expm1(statistics.fmean(logs))
    sign = "−" if change < 0 else "+"
    return f"Geometric mean change of the {len(logs):,} latencies that are on both sides: {sign}{percent(change)}."


def reproduction(report: Report, rows: Rows, limit: int = COMMENT_ROWS) -> list[str]:
    """Shell lines that repeat the worst findings."""
    ours = {shard.target for shard in report.shards if (shard.tool or "").startswith("abreast")}
    failures = worst_first(rows.broken())
    findings = failures + worst_first(rows.of(FIGURES, "regressed"))
    if not findings:
        findings = worst_first(rows.of(FIGURES, "improved"))
    command = ["abreast", "try"]
    if report.base:
        command += ["--base", short(report.base)]
    models = dict.fromkeys((row.target, row.model) for row in findings if row.target in ours)
    lines = [shlex.join([*command, "--target", target, "--model", model]) for target, model in list(models)[:limit]]
    if not lines and ours and report.rows:
        for target in sorted(ours):
            command += ["--target", target]
        lines = [shlex.join(command)]
    if failed := next((row for row in failures if row.commands), None):
        name = " ".join(clip_name(failed.benchmark, 80).split())
        lines += ["", f"# The {failed.stage or 'failed'} stage of {name}, without abreast:", *failed.commands[:limit]]
    # Half a command is worse than none.
    return [line if len(line) <= _COMMAND_LENGTH else "# A command is too long: see the JSON report." for line in lines]


def _little_quantized(rows: Rows) -> Iterator[str]:
    """A figure under the name int8 would else pass for that of a quantized model."""
    shares = [(row, row.counts[_QUANTIZED][1]) for row in rows.of("outputs", "passed") if _QUANTIZED in row.counts]
    if few := [(row, share) for row, share in shares if share < 50]:
        named = _some([row for row, _ in few], [f"{share}%" for _, share in few])
        yield f"int8 quantized less than half of the weights of {named}."


def _shared_gpus(rows: Rows) -> Iterator[str]:
    if shared := [row for row in rows.of("outputs") if OTHER_PROCESSES in row.facts]:
        yield f"Another process was on the GPU while timing {_some(shared)}. Give the runner a GPU of its own."


def _some(rows: Sequence[Row], details: Sequence[str | None] | None = None) -> str:
    """Such as "a (why), b (why) and 3 more"."""
    named = []
    for index, row in enumerate(rows[:_NAMED]):
        name = clip_name(row.benchmark, 60)
        if row.metric not in (OUTPUTS, "latency"):
            name += f" {clip(row.metric, 30)}"
        if details and (detail := details[index]):
            name += f" ({clip(detail, 100)})"
        named.append(name)
    return _and_more(named, len(rows))


def _and_more(named: Sequence[str], total: int) -> str:
    if total > len(named):
        return f"{', '.join(named)} and {total - len(named):,} more"
    return ", ".join(named)


def _listed(lead: str, rows: Sequence[Row], why: bool = True) -> Iterator[str]:
    if not rows:
        return
    rows = worst_first(rows)
    details = []
    for row in rows[:_NAMED]:
        parts = []
        if row.change is not None:
            parts.append(f"{row.change:+,.1%}")
        if why and row.message:
            parts.append(row.message)
        details.append(", ".join(parts))
    yield f"{lead}: {_some(rows, details)}."


def _unproven(report: Report) -> list[Obligation]:
    """The benchmarks that block for want of evidence, unless a job's own trouble explains that."""
    if any(shard.required and shard.state != "complete" for shard in report.shards):
        return []
    unproven = []
    for obligation in report.ledger:
        if obligation.blocks and obligation.kind == "benchmark" and obligation.causes[:1] == ["missing"]:
            unproven.append(obligation)
    return unproven


def _with_reasons(obligations: Sequence[Obligation]) -> str:
    shown = obligations[:_NAMED]
    if len({obligation.why for obligation in obligations}) == 1:
        names = [clip_name(obligation.name, 80) for obligation in shown]
        return f"{_and_more(names, len(obligations))} ({clip(shown[0].why, 100)})"
    names = [f"{clip_name(obligation.name, 80)} ({clip(obligation.why, 100)})" for obligation in shown]
    return _and_more(names, len(obligations))


def _gate(report: Report, unproven: Sequence[Obligation]) -> Iterator[str]:
    """The reasons that no table shows."""
    if report.failed_jobs:
        jobs = ", ".join(f"{name} ({conclusion})" for name, conclusion in report.failed_jobs.items())
        yield f"❌ CI jobs that did not succeed: {clip(jobs, 300)}."
    if report.unmatched:
        globs = clip(", ".join(f'"{glob}"' for glob in report.unmatched), 300)
        yield f"❌ No benchmark matches {globs}. The command abreast list shows the names."
    for target in open_obligations(report, "target", "ran")[:_NAMED]:
        yield f"❌ On {clip_name(target.subject, 80)}, {target.why}. Check the suites, and the models that it selects."
    if unlisted := [target for target in open_obligations(report, "target", "kept") if target.status == "unproven"]:
        yield f"❌ Not proven: {_with_reasons(unlisted)}. This fails the check."
    if unproven:
        yield f"❌ Not proven: {_with_reasons(unproven)}. This fails the check."
    for reason in report.reasons:
        if reason.cause in ("shared-failure", "inconclusive", "removed"):
            yield f"❌ {clip(reason.text, 300)}. This fails the check."
        elif reason.cause == "maintainer":
            yield f"⏳ {clip(reason.text, 600)}."


def _loosened(report: Report, rows: Rows) -> Iterator[str]:
    # The gate names these.
    waiting = {obligation.subject for obligation in open_obligations(report, "benchmark", "not-reduced")}
    if found := [row for row in rows.of("outputs") if row.loosened and row.benchmark not in waiting]:
        changes = ["; ".join(row.loosened) for row in found[:_NAMED]]
        yield f"⚠️ Loosened expectations: {_some(found, changes)}."


def _base(report: Report, rows: Rows, unproven: Sequence[Obligation]) -> Iterator[str]:
    errors = [(shard, shard.base.error) for shard in report.shards if shard.base and shard.base.error]
    if errors:
        first, error = errors[0]
        where = clip_name(first.name, 60)
        if len(errors) > 1:
            where += f" and {count(len(errors) - 1, 'other job')}"
        yield f"⚠️ Base could not run on {where}: {clip(first_line(error), 300)}"

    lost = {shard.target for shard, _ in errors}
    said = {(obligation.subject, obligation.why) for obligation in unproven}
    baseless = []
    for row in rows.of("outputs", "passed", "xpassed"):
        if row.base_problem and row.target not in lost and (row.benchmark, row.base_problem) not in said:
            baseless.append(row)
    if baseless:
        problems = [row.base_problem for row in baseless[:_NAMED]]
        yield f"No comparison for {_some(baseless, problems)}."

    explained = {row.benchmark for row in rows.of("outputs") if row.base_problem}
    unlike: dict[str, Row] = {}  # The first such row of each benchmark.
    for row in reversed(rows.of(FIGURES, "incomparable")):
        if row.benchmark not in explained and (row.benchmark, row.message) not in said:
            unlike[row.benchmark] = row
    reasons = {row.message for row in unlike.values()}
    if len(reasons) == 1 and len(unlike) > 1:
        yield f"{len(unlike):,} benchmarks are not comparable: {clip(reasons.pop() or '', 300)}."
    else:
        yield from _listed("Not comparable", list(reversed(unlike.values())))


def _outcomes(report: Report, rows: Rows) -> Iterator[str]:
    changed = [row for row in rows.of("outputs") if row.outputs == "changed"]
    yield from _listed("Outputs changed on purpose", changed)
    if not any(reason.cause == "removed" for reason in report.reasons):
        yield from _listed("Missing from head", rows.removed(), why=False)
    yield from _listed("Skipped", rows.of("outputs", "skipped"))
    yield from _listed("Failed as expected", rows.of("outputs", "xfailed"), why=False)
    passed = rows.of("outputs", "passed")
    yield from _listed("Passed, with a note", [row for row in passed if row.message and row.outputs != "changed"])
    if any(row.outputs == "match" for row in rows.of("outputs")):
        ran = [row for row in passed if row.outputs == "not-compared" and not row.message]
        yield from _listed("Ran with no outputs compared", ran, why=False)


def _doubts(rows: Rows, unproven: Sequence[Obligation]) -> Iterator[str]:
    said = {(obligation.subject, obligation.metric) for obligation in unproven}
    invalid = [row for row in rows.of(FIGURES, "invalid") if (row.benchmark, row.metric) not in said]
    yield from _listed("Invalid figures", invalid)
    doubtful = rows.of(TIMINGS, "inconclusive")
    if bounded := sorted((row for row in doubtful if row.interval), key=_could_hide, reverse=True):
        yield f"Inconclusive: {_some(bounded, [change(row) for row in bounded[:_NAMED]])}."
    yield from _listed("Inconclusive, with no bound", [row for row in doubtful if not row.interval])


def _could_hide(row: Row) -> float:
    return max(map(abs, row.interval or (0,)))


def _rules(rows: Rows) -> Iterator[str]:
    """Every rule but abreast's own is named, since each is weaker."""
    figures = rows.of(FIGURES)
    if commits := list(dict.fromkeys(short(row.base_commit) for row in figures if row.base_commit)):
        named = ", ".join(commits[:3])
        if len(commits) > 3:
            named += f" and {len(commits) - 3} more"
        rule = "against each series' own run-to-run noise"
        if any(row.rule == "short-history" for row in figures):
            rule += f", or a threshold of {series.SHORT_THRESHOLD:.0%} under {series.ENOUGH_RUNS} runs"
        yield f"The base comes from history ({named}). Head is judged {rule}."
    used = []
    for rule, words in (("test", "Welch's t-test and a least change of"), ("threshold", "a threshold of")):
        effects = [row.min_effect for row in figures if row.rule == rule and row.min_effect is not None]
        if not effects:
            continue
        size = f"{min(effects) * 100:g}%"
        if max(effects) != min(effects):
            size += f" to {max(effects) * 100:g}%"
        used.append(f"{count(len(effects), 'row')} by {words} {size}")
    if used:
        yield f"Not paired, so a drift of the machine looks like a change. Judged {', and '.join(used)}."
