"""Results and a plan → the report: a verdict on every row, and the gate's."""

from collections.abc import Iterable, Sequence

from abreast.compare import gate, kernels
from abreast.compare.apart import join_renamed
from abreast.compare.metrics import metric_rows
from abreast.compare.outcomes import outputs_row
from abreast.compare.shards import entries, roll_call, unmatched
from abreast.schema.plan import Plan
from abreast.schema.report import Report
from abreast.schema.results import Results


def judge(results: Sequence[Results], plan: Plan | None = None) -> Report:
    """The verdicts on one run."""
    plan = plan or Plan()
    shards = roll_call(results, plan)
    chosen = join_renamed(entries(results, shards), plan.aliases)
    metrics = metric_rows(chosen, plan.accepted)
    found = kernels.kernels(results, shards)
    heads = _distinct(file.head.commit for file in results)
    bases = _distinct(file.base.commit for file in results if file.base)
    notes = _distinct([*plan.warnings, *(note for file in results for note in file.notes)])
    for side, commits in (("head", heads), ("base", bases)):
        if len(commits) > 1:
            notes.append(f"The jobs did not all have the same {side}: {', '.join(commit[:7] for commit in commits)}.")

    report = Report(
        passed=False,
        head=plan.head or next(iter(heads), None),
        base=next(iter(bases), plan.base if any(file.base for file in results) else None),
        plan_error=plan.error,
        plan_notes=plan.notes,
        notes=notes,
        failed_jobs=dict(plan.failed_jobs),
        unmatched=unmatched(plan, shards, chosen),
        shards=shards,
        kernels=found,
        kernel_score=kernels.score(found),
        rows=[row for entry, own in zip(chosen, metrics, strict=True) for row in (outputs_row(entry), *own)],
    )
    reasons = gate.reasons(report, plan.gate)
    waiting = gate.only_waiting(report, plan.gate)
    return report.model_copy(update={"passed": not reasons, "reasons": reasons, "waiting": waiting})


def _distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))
