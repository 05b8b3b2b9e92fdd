"""What the run as a whole owes: a plan, each job's results, and something that ran for each target and glob."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from abreast.compare.entries import is_selected
from abreast.compare.failures import fails_as_expected, first_line, is_shared
from abreast.compare.gate import waivers
from abreast.compare.gate.claims import Owed
from abreast.compare.shards import JobKey, job_key
from abreast.schema.gate import ACCEPT_CHANGE, Obligation
from abreast.schema.names import ANY_MODEL, any_fits
from abreast.schema.plan import Plan
from abreast.schema.records import Mode
from abreast.schema.report import KernelVerdict, Shard
from abreast.schema.results import BenchmarkResult, Results

NO_MATCH = "no benchmark matches it"
_UNSEEN = "what head removes or loosens goes unseen"


def of_plan(plan: Plan) -> Iterator[Obligation]:
    owed = Owed("plan", "the plan", "ran")
    if plan.error:
        yield waivers.excused(owed.refuted(plan.error, "plan"), plan)
    else:
        yield owed.proven("planning succeeded")

    conclusions = plan.origin.job_results if plan.origin else {}
    for name, conclusion in (conclusions | plan.failed_jobs).items():
        owed = Owed("job", f"the job {name}", "ran")
        if name in plan.failed_jobs:
            yield waivers.excused(owed.refuted(conclusion, "failure"), plan)
        elif conclusion == "success":
            yield owed.proven(conclusion)

    approval = plan.approval(ACCEPT_CHANGE)
    why = f"left out by {', '.join(plan.reduced_by) or 'the pull request'}"
    for reduction in plan.reductions:
        approved = approval is not None and reduction in approval.reductions
        yield waivers.asked_for_less(Owed("request", reduction, "not-reduced"), why, plan, approved)

    for name in plan.removed_targets:
        gone = Owed("target", name, "kept", name).refuted(
            "head does not have it", "removed", accepted_with=ACCEPT_CHANGE
        )
        yield waivers.excused(gone, plan, matches=partial(_names_target, name))


def _names_target(target: str, globs: Sequence[str]) -> bool:
    return any_fits(globs, target, ANY_MODEL + target)


def of_shards(shards: Sequence[Shard], plan: Plan) -> Iterator[Obligation]:
    for shard in shards:
        owed = Owed("job", shard.name, "ran", shard.target)
        why = first_line(shard.message or "it sent none")
        if shard.state == "complete":
            found = owed.proven("its results are whole")
        elif shard.state == "pending":
            found = owed.pending(waivers.RUNNER, "still queued or running", "missing")
        elif shard.state == "failed":
            found = owed.refuted(why, "failure", "missing")
        else:
            found = owed.unproven(why)
        yield waivers.excused(found, plan, shard.required)


def of_kernels(kernels: Sequence[KernelVerdict], plan: Plan) -> Iterator[Obligation]:
    for kernel in kernels:
        owed = Owed("kernel", kernel.name, "correct", kernel.target)
        why = kernel.message or kernel.status
        if kernel.status == "passed":
            found = owed.proven("it agrees with aten")
        elif kernel.status == "failed":
            found = owed.refuted(why, *kernel.causes)
        else:
            found = owed.unproven(why, "inconclusive")
        yield waivers.excused(found, plan, kernel.required)


def of_targets(results: Sequence[Results], shards: Sequence[Shard], plan: Plan) -> Iterator[Obligation]:
    """Skips and shared failures excuse a benchmark, and never a whole target."""
    jobs: dict[tuple[str, Mode], list[Shard]] = defaultdict(list)
    for shard in shards:
        jobs[shard.target, shard.mode].append(shard)
    files: dict[tuple[str, Mode], list[Results]] = defaultdict(list)
    for file in results:
        files[file.target, file.mode].append(file)
    narrowed = {key[:2] for key, globs in _asked_globs(results, plan).items() if globs}

    for key, own in jobs.items():
        if any(shard.state != "complete" for shard in own):
            continue  # Its jobs' own obligations stand.
        name = own[0].model_copy(update={"shard": "1/1"}).name
        owed = Owed("target", name, "ran", key[0])
        if found := _something_ran(owed, files[key], key in narrowed, plan):
            yield waivers.excused(found, plan, any(shard.required for shard in own))


def _something_ran(owed: Owed, files: Sequence[Results], narrowed: bool, plan: Plan) -> Obligation | None:
    """Nothing, where a benchmark's own obligation already says what is wrong."""
    heads, kernels = [], []
    for file in files:
        heads += [(result.base, result.head) for result in _tested(file) if result.head]
        kernels += file.kernels
    if any(head.status == "passed" or fails_as_expected(head) for _, head in heads):
        return owed.proven("a benchmark ended as expected")
    if any(kernel.status == "passed" for kernel in kernels):
        return owed.proven("a kernel is correct")
    if any(head.machine_fault or (head.status == "failed" and not is_shared(base, head)) for base, head in heads):
        return None
    if heads or kernels:
        return owed.unproven("no benchmark ended as expected: each was skipped, or fails on base too")
    if narrowed:  # Each glob must still match on some target.
        return owed.waived(waivers.author(plan), "it has none of the models that were asked for")
    return owed.unproven("no benchmark ran")


def _tested(file: Results) -> list[BenchmarkResult]:
    """The file's benchmarks, less each driver that only stands for the names in its results."""
    if file.manifest is None:
        return list(file.benchmarks)
    own = set(file.manifest.own)
    drivers = {result.model for result in file.benchmarks if result.head and result.id not in own}
    return [result for result in file.benchmarks if result.id not in own or result.model not in drivers]


def of_unlisted_bases(results: Sequence[Results], shards: Sequence[Shard], plan: Plan) -> Iterator[Obligation]:
    """A job that only validates owes no comparison, so nothing else shows that it had no list of base's benchmarks."""
    required = {job_key(shard): shard.required for shard in shards}
    by_target: dict[str, Obligation] = {}
    for file in results:
        if file.mode != "validate" or file.head.error:
            continue
        owed = Owed("target", file.target, "kept", file.target)
        if file.base and file.base.error:
            why = f"base could not be listed, so {_UNSEEN}: {first_line(file.base.error)}"
            by_target.setdefault(file.target, owed.waived(waivers.BASE, why))
        elif plan.base and _ran_without_base(file):
            found = owed.unproven(f"it ran without --base, so {_UNSEEN}", accepted_with=ACCEPT_CHANGE)
            matches = partial(_names_target, file.target)
            by_target[file.target] = waivers.excused(found, plan, required[job_key(file)], matches)
    yield from by_target.values()


def _ran_without_base(file: Results) -> bool:
    if file.base is None:
        return file.head.origin != "file"
    # History gives figures, and only a checkout gives the list.
    return file.base.origin == "history" and file.manifest is not None and file.manifest.base is None


def of_globs(results: Sequence[Results], shards: Sequence[Shard], plan: Plan) -> Iterator[Obligation]:
    """Planning reads no suite, so a mistyped model first shows here."""
    jobs = {job_key(shard): shard for shard in shards}
    heads: dict[JobKey, list[BenchmarkResult]] = defaultdict(list)
    for file in results:
        heads[job_key(file)] += [result for result in file.benchmarks if result.head]
    askers: dict[str, list[JobKey]] = defaultdict(list)
    for key, globs in _asked_globs(results, plan).items():
        for glob in globs:
            askers[glob].append(key)

    for glob, keys in askers.items():
        owed = Owed("glob", glob, "ran")
        unfinished = [jobs[key] for key in keys if jobs[key].state != "complete"]
        candidates = chain.from_iterable(heads[key] for key in keys)
        if any(is_selected(result, [glob]) for result in candidates):
            found = owed.proven("a benchmark matches it")
        elif any(shard.required for shard in unfinished):
            continue  # That job's own obligation stands.
        elif any(shard.state == "pending" for shard in unfinished):
            found = owed.pending(waivers.RUNNER, "only a job that is still to finish may match it", "missing")
        else:
            found = owed.unproven(NO_MATCH)
        yield waivers.excused(found, plan, any(jobs[key].required for key in keys))

    dead = {}
    for file in results:
        if file.manifest:
            for glob in file.manifest.unmatched:
                dead[file.target, glob] = jobs[job_key(file)].required
    for (target, glob), required in dead.items():
        yield waivers.excused(Owed("glob", glob, "ran", target).unproven(NO_MATCH), plan, required)


def _asked_globs(results: Sequence[Results], plan: Plan) -> dict[JobKey, list[str]]:
    """The globs that narrow each job: the plan's, or else those that the job was given."""
    asked: dict[JobKey, list[str]] = defaultdict(list)
    for file in results:
        if file.manifest:
            asked[job_key(file)] += file.manifest.models
    return asked | {job_key(leg): leg.models for leg in plan.legs}
