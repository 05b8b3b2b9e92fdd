"""Which matrix jobs sent results, and which result stands for each benchmark."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from abreast.compare.failures import fails_unexpectedly
from abreast.schema.names import matches
from abreast.schema.plan import Plan
from abreast.schema.records import Mode
from abreast.schema.report import Shard
from abreast.schema.results import BenchmarkResult, Results

PENDING = "pending"

_SHARD = re.compile(r"\d{1,3}/(\d{1,3})")
_Key = tuple[str, Mode, str]


@dataclass(frozen=True)
class Entry:
    """A benchmark's result, with the file that it came in."""

    result: BenchmarkResult
    file: Results
    required: bool

    def matches(self, globs: Sequence[str]) -> bool:
        tags = self.result.head.options.get("tags") if self.result.head else None
        return matches(globs, self.result.id, self.result.model, map(str, tags) if isinstance(tags, list) else ())


def roll_call(results: Sequence[Results], plan: Plan) -> list[Shard]:
    """One record for each job that was due or that sent results."""
    sent: dict[_Key, list[Results]] = defaultdict(list)
    for file in results:
        sent[_key(file)].append(file)
    due = {(leg.target, leg.mode, leg.shard): leg for leg in plan.legs}
    required = {key: leg.required for key, leg in due.items()} if due else _siblings(results)
    excuses = {leg.id: "a job that it needs did not succeed" for leg in plan.blocked} | plan.absent
    repeated = _repeated(results)

    shards = []
    for key in {**required, **sent}:
        files = sent.get(key, [])
        shard = Shard(target=key[0], mode=key[1], shard=key[2], state="complete", required=required.get(key, True))
        if not files:
            why = excuses.get(due[key].id) if key in due else None
            state = "pending" if why == PENDING else "missing"
            shards.append(shard.model_copy(update={"state": state, "message": None if why == PENDING else why}))
            continue
        facts = {name: getattr(files[0], name) for name in ("tool", "machine", "base", "head")}
        if errors := [file.head.error for file in files if file.head.error]:
            facts |= {"state": "failed", "message": errors[0]}
        elif len(files) > 1 and key in due:
            facts |= {"state": "duplicate", "message": f"it sent {len(files)} results files"}
        elif key in repeated:
            facts |= {"state": "duplicate", "message": f"{repeated[key]} has more than one result"}
        elif pending := [name for file in files for name in file.pending]:
            facts |= {"state": "unfinished", "message": f"it stopped with {len(pending)} still to run"}
        elif key in due and due[key].id in plan.absent:
            facts |= {"state": "unfinished", "message": plan.absent[due[key].id]}
        shards.append(shard.model_copy(update=facts))
    return shards


def entries(results: Sequence[Results], shards: Sequence[Shard]) -> list[Entry]:
    """Each benchmark once. Where jobs overlap, a failure stands before a pass, and then the fullest mode."""
    required = {_key(shard): shard.required for shard in shards}
    found: dict[str, list[Entry]] = defaultdict(list)
    for file in results:
        for result in [*file.benchmarks, *_unfinished(file)]:
            found[result.id].append(Entry(result, file, required[_key(file)]))
    return [_with_compile_figures(max(alike, key=_rank), alike) for alike in found.values()]


def unmatched(plan: Plan, shards: Sequence[Shard], found: Sequence[Entry]) -> list[str]:
    """The plan's globs that selected nothing. Planning reads no suite, so a mistyped model first shows here."""
    incomplete = {_key(shard) for shard in shards if shard.state != "complete"}
    unknown = {glob for leg in plan.legs if (leg.target, leg.mode, leg.shard) in incomplete for glob in leg.models}
    globs = dict.fromkeys(glob for leg in plan.legs for glob in leg.models if glob not in unknown)
    return [glob for glob in globs if not any(entry.matches([glob]) for entry in found)]


def _key(job: Results | Shard) -> _Key:
    return job.target, job.mode, job.shard


def _rank(entry: Entry) -> tuple[bool, bool, bool, int]:
    head = entry.result.head
    fails = head is not None and head.status == "failed"
    return head is not None, fails_unexpectedly(head), fails, get_args(Mode).index(entry.file.mode)


def _with_compile_figures(entry: Entry, alike: Sequence[Entry]) -> Entry:
    """Validating has no base, so where a job also compiled both sides, its figures stand."""
    for other in alike:
        validated, compiled = entry.result.head, other.result.head
        if (entry.file.mode, other.file.mode) == ("validate", "compile") and validated and compiled:
            result = other.result.model_copy(
                update={"head": validated.model_copy(update={"metrics": compiled.metrics})}
            )
            return Entry(result, other.file.model_copy(update={"mode": "validate"}), entry.required)
    return entry


def _siblings(results: Sequence[Results]) -> dict[_Key, bool]:
    """With no plan, shard 1/3 still shows that 2/3 and 3/3 are due."""
    due: dict[_Key, bool] = {}
    for file in results:
        if found := _SHARD.fullmatch(file.shard):
            count = int(found[1])
            due |= {(file.target, file.mode, f"{index + 1}/{count}"): file.required for index in range(count)}
    return due


def _repeated(results: Sequence[Results]) -> dict[_Key, str]:
    """The jobs that sent a benchmark which had come already in the same mode, each with one such benchmark."""
    seen: set[tuple[Mode, str]] = set()
    repeated: dict[_Key, str] = {}
    for file in results:
        # Shards are cut from head's benchmarks, so one that only base has may be listed by several.
        for result in (result for result in file.benchmarks if result.head):
            if (file.mode, result.id) in seen:
                repeated.setdefault(_key(file), result.id)
            seen.add((file.mode, result.id))
    return repeated


def _unfinished(file: Results) -> Iterator[BenchmarkResult]:
    for name in file.pending:
        model, case, _target, *axes = [*name.split("/"), "default", ""][: max(name.count("/") + 1, 3)]
        variant = dict(axis.partition("=")[::2] for axis in axes)
        yield BenchmarkResult(id=name, model=model, case=case, target=file.target, variant=variant)
