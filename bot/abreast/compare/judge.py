"""Results and a plan → the report: a verdict on every row, and the gate's."""

from collections.abc import Iterable, Sequence

from abreast.compare import kernels
from abreast.compare.differences import with_causes
from abreast.compare.entries import entries
from abreast.compare.gate import benchmarks, jobs, ledger
from abreast.compare.manifests import other_commit
from abreast.compare.merge_unpaired import join_renamed
from abreast.compare.metrics import metric_rows
from abreast.compare.outcomes import outputs_row
from abreast.compare.shards import job_states
from abreast.schema.plan import Plan
from abreast.schema.report import Report, Row
from abreast.schema.results import Results


def judge(results: Sequence[Results], plan: Plan | None = None) -> Report:
    """The verdicts on one run."""
    plan = plan or Plan()
    shards = job_states(results, plan)
    evidence = [file for file in results if other_commit(file, plan) is None]
    chosen = join_renamed(entries(evidence, shards, plan), plan.aliases)
    found = kernels.kernels(evidence, shards)

    globs = list(jobs.of_globs(evidence, shards, plan))
    obligations = [
        *jobs.of_plan(plan),
        *jobs.of_shards(shards, plan),
        *jobs.of_targets(evidence, shards, plan),
        *jobs.of_unlisted_bases(evidence, shards, plan),
        *globs,
        *jobs.of_kernels(found, plan),
    ]
    rows: list[Row] = []
    for entry, figures in zip(chosen, metric_rows(chosen, plan.accepted), strict=True):
        outputs = outputs_row(entry)
        rows += with_causes([outputs, *figures], entry.result, entry.file)
        obligations += benchmarks.obligations(entry, outputs, figures, plan)
    obligations = ledger.worst_first(obligations)
    blocking = [obligation for obligation in obligations if obligation.blocks]

    heads = _distinct(file.head.commit for file in evidence)
    bases = _distinct(file.base.commit for file in evidence if file.base)
    notes = list(plan.warnings)
    for file in evidence:
        notes += file.notes
    notes = _distinct(notes)
    if len(bases) > 1:
        notes.append(f"The jobs did not all have the same base: {', '.join(commit[:7] for commit in bases)}.")
    if plan.base and any(file.base for file in evidence):
        bases.append(plan.base)

    return Report(
        passed=not blocking,
        advisory=plan.is_advisory,
        waiting=bool(blocking) and all(obligation.status == "pending" for obligation in blocking),
        reasons=ledger.reasons(obligations, plan.gate),
        needs_approval=not plan.author_can_write,
        head=plan.head or next(iter(heads), None),
        base=next(iter(bases), None),
        plan_error=plan.error,
        plan_notes=plan.notes,
        notes=notes,
        failed_jobs=dict(plan.failed_jobs),
        unmatched=_distinct(glob.subject for glob in globs if glob.why == jobs.NO_MATCH),
        shards=shards,
        kernels=found,
        kernel_score=kernels.score(found),
        ledger=obligations,
        rows=rows,
    )


def _distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))
