"""Which matrix jobs were due, and what came of each."""

import re
from collections import defaultdict
from collections.abc import Sequence

from abreast.compare import manifests
from abreast.schema.plan import Leg, Plan
from abreast.schema.records import Mode
from abreast.schema.report import Shard, ShardState
from abreast.schema.results import Results

PENDING = "pending"

JobKey = tuple[str, Mode, str]
_Problem = tuple[ShardState, str]

_SHARD = re.compile(r"\d{1,3}/(\d{1,3})")
_WORST_FIRST: tuple[ShardState, ...] = ("failed", "mismatched", "duplicate", "unfinished")


def job_key(job: Results | Shard | Leg) -> JobKey:
    return job.target, job.mode, job.shard


def job_states(results: Sequence[Results], plan: Plan) -> list[Shard]:
    """One record for each job that was due or that sent results."""
    due = {job_key(leg): leg for leg in plan.legs}
    required = {key: leg.required for key, leg in due.items()} or _siblings(results)
    sent: dict[JobKey, list[Results]] = defaultdict(list)
    for file in results:
        sent[job_key(file)].append(file)
    problems = _problems(results, plan)
    excuses = {leg.id: "a job that it needs did not succeed" for leg in plan.blocked} | plan.absent

    shards = []
    for key in {**required, **sent}:
        files, leg = sent.get(key, []), due.get(key)
        excuse = excuses.get(leg.id) if leg else None
        facts: dict[str, object] = {"state": "missing", "message": excuse}
        if files:
            own = problems[key]
            if leg and len(files) > 1:
                own.insert(0, ("duplicate", f"it sent {len(files)} results files"))
            if leg and leg.id in plan.absent:
                own.append(("unfinished", plan.absent[leg.id]))
            state, message = min(own, key=lambda problem: _WORST_FIRST.index(problem[0]), default=("complete", None))
            facts = {name: getattr(files[0], name) for name in ("tool", "machine", "base", "head")}
            facts |= {"state": state, "message": message}
        elif excuse == PENDING:
            facts = {"state": "pending"}
        target, mode, shard = key
        record = Shard(target=target, mode=mode, shard=shard, state="missing", required=required.get(key, True))
        shards.append(record.model_copy(update=facts))
    return shards


def _problems(results: Sequence[Results], plan: Plan) -> dict[JobKey, list[_Problem]]:
    """All that is wrong with each job's files."""
    legs = {job_key(leg): leg for leg in plan.legs}
    disagreements = manifests.disagreements(results)
    mixed = _mixed_heads(results, plan)
    repeated = _repeated(results)
    found: dict[JobKey, list[_Problem]] = defaultdict(list)
    for index, file in enumerate(results):
        key = job_key(file)
        checks: list[tuple[ShardState, str | None]] = [
            ("failed", file.head.error),
            ("mismatched", manifests.other_commit(file, plan)),
            ("mismatched", mixed),
            ("mismatched", manifests.other_request(file, legs.get(key))),
            ("mismatched", disagreements.get(index)),
            ("duplicate", repeated.get(key)),
            ("unfinished", manifests.shortfall(file)),
        ]
        found[key] += [(state, message) for state, message in checks if message]
    return found


def _mixed_heads(results: Sequence[Results], plan: Plan) -> str | None:
    """With no plan to say which commit is right, results of several prove none."""
    heads = dict.fromkeys(file.head.commit for file in results if file.head.origin != "file")
    commits = [commit[:7] for commit in heads if commit]
    if plan.checkout or len(commits) < 2:
        return None
    return f"the results are of different commits ({', '.join(commits[:5])})"


def _siblings(results: Sequence[Results]) -> dict[JobKey, bool]:
    """With no plan, shard 1/3 still shows that 2/3 and 3/3 are due."""
    due: dict[JobKey, bool] = {}
    for file in results:
        if found := _SHARD.fullmatch(file.shard):
            count = int(found[1])
            for index in range(count):
                key = (file.target, file.mode, f"{index + 1}/{count}")
                due[key] = file.required or due.get(key, False)
    return due


def _repeated(results: Sequence[Results]) -> dict[JobKey, str]:
    """The jobs that sent a benchmark which had come already in the same mode."""
    seen: set[tuple[Mode, str]] = set()
    repeated: dict[JobKey, str] = {}
    for file in results:
        for result in file.benchmarks:
            # Shards are cut from head's benchmarks, so one that only base has may be listed by several.
            if result.head is None:
                continue
            if (file.mode, result.id) in seen:
                repeated.setdefault(job_key(file), f"{result.id} has more than one result")
            seen.add((file.mode, result.id))
    return repeated
