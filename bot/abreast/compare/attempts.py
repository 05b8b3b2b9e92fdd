"""Several attempts at one matrix job → one results file. A later attempt adds evidence, and never takes any away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abreast.compare.judge import judge
from abreast.compare.manifests import shortfall
from abreast.schema.report import COMPILE_METRICS
from abreast.schema.results import BenchmarkResult, Outcome, Results, sealed


@dataclass(frozen=True)
class Combined:
    results: Results
    attempts: int  # The most that one of its benchmarks has had.
    unconfirmed: list[str]  # The benchmarks with a finding in some attempts, and none in another.


@dataclass(frozen=True)
class _Attempt:
    result: BenchmarkResult
    has_a_finding: bool

    @property
    def has_run(self) -> bool:
        head, base = self.result.head, self.result.base
        return head is not None and not head.machine_fault and not (base and base.machine_fault)


def combined(first: Results, others: Sequence[Results]) -> Combined:
    """`others` are of the same commits, target and mode. They may have other models, or be of other shards."""
    files = [first, *others]
    whole = next((file for file in files if _stands_in(file, first)), first)
    attempts: dict[str, list[_Attempt]] = {}
    for file in files:
        findings = _findings(file)
        for result in file.benchmarks:
            attempts.setdefault(result.id, []).append(_Attempt(result, result.id in findings))
    own = {result.id: attempts[result.id] for result in whole.benchmarks}
    kernels = {kernel.name: kernel for kernel in whole.kernels}
    kernels |= {kernel.name: kernel for file in files for kernel in file.kernels if kernel.status == "failed"}
    results = whole.model_copy(
        update={"benchmarks": [_as_one(tried) for tried in own.values()], "kernels": list(kernels.values())}
    )
    if whole.tally and shortfall(whole) is None:
        results = sealed(results)
    unconfirmed = [name for name, tried in own.items() if len({one.has_a_finding for one in tried if one.has_run}) > 1]
    return Combined(results, max(map(len, own.values()), default=1), unconfirmed)


def _stands_in(file: Results, first: Results) -> bool:
    """Whether it has finished all that the first was asked."""
    if file.head.error or shortfall(file) or (file.base and file.base.error) or file.shard != first.shard:
        return False
    return first.manifest is None or (file.manifest is not None and file.manifest.models == first.manifest.models)


def _findings(file: Results) -> set[str]:
    found = set()
    for row in judge([file]).rows:
        is_wrong = row.verdict in ("failed", "xpassed") and {"missing", "shared-failure"}.isdisjoint(row.causes)
        if is_wrong or (row.verdict == "regressed" and not row.follows) or "golden" in row.causes:
            found.add(row.benchmark)
    return found


def _as_one(attempts: Sequence[_Attempt]) -> BenchmarkResult:
    """A finding stands as it was made. Short of one, the attempts' pairs count together."""
    findings = [attempt.result for attempt in attempts if attempt.has_a_finding]
    ran = [attempt.result for attempt in attempts if attempt.has_run] or [attempts[0].result]
    if findings:
        result = min(findings, key=lambda found: found.head is not None and found.head.status != "failed")
    else:
        result, *later = sorted(ran, key=lambda found: found.base is None)
        for other in later:
            result = _pooled(result, other)
    explanations = [found.explanation for found in (result, *(findings or ran)) if found.explanation]
    return result.model_copy(update={"explanation": next(iter(explanations), None)})


def _pooled(first: BenchmarkResult, later: BenchmarkResult) -> BenchmarkResult:
    if not (first.base and first.head and later.base and later.head):
        return first
    outcomes = first.base, first.head, later.base, later.head
    # Both attempts may have one compile from the cache, which must not count twice.
    names = [name for name in first.head.metrics if name not in COMPILE_METRICS and _has_pairs(name, outcomes)]
    return first.model_copy(
        update={"base": _joined(first.base, later.base, names), "head": _joined(first.head, later.head, names)}
    )


def _has_pairs(name: str, outcomes: Sequence[Outcome]) -> bool:
    found = [outcome.metrics[name] for outcome in outcomes if name in outcome.metrics and outcome.status == "passed"]
    if len(found) < len(outcomes) or len({metric.unit for metric in found}) > 1:
        return False
    counts = [len(metric.samples) for metric in found]
    return all(metric.kind == "paired" for metric in found) and counts[::2] == counts[1::2] and all(counts)


def _joined(first: Outcome, later: Outcome, names: Sequence[str]) -> Outcome:
    metrics = dict(first.metrics)
    for name in names:
        before, after = first.metrics[name], later.metrics[name]
        both: Mapping[str, object] = {
            "samples": before.samples + after.samples,
            "batches": before.batches + after.batches,
        }
        metrics[name] = before.model_copy(update=both)
    return first.model_copy(update={"metrics": metrics})
