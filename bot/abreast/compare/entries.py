"""Which result stands for each benchmark, and what was asked of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from abreast.compare.failures import fails_unexpectedly, is_shared, with_acceptance
from abreast.compare.manifests import manifest_of, still_owed
from abreast.compare.shards import job_key
from abreast.schema.names import any_fits, matches
from abreast.schema.plan import Plan
from abreast.schema.records import Mode
from abreast.schema.report import Shard
from abreast.schema.results import BenchmarkResult, Outcome, Results

_MODES: tuple[Mode, ...] = get_args(Mode)
_TOO_FEW_CORES = "its instances need"  # Format 1 has only this message to tell the runner's skip from the author's.


@dataclass(frozen=True)
class Entry:
    """A benchmark's result, with the file that it came in."""

    result: BenchmarkResult
    file: Results
    required: bool
    timed: bool = False  # Its job owed a timing of it.
    compared: bool = False  # Its job was to compare its figures with base's.
    on_base: bool = False  # Base has it, or may have.
    loosened: Sequence[str] = ()

    def matches(self, globs: Sequence[str]) -> bool:
        return bool(globs) and is_selected(self.result, globs)


def is_selected(result: BenchmarkResult, globs: Sequence[str]) -> bool:
    outcome = result.head or result.base
    tags = outcome.options.get("tags") if outcome else None
    if not isinstance(tags, list):
        tags = []
    return matches(globs, result.id, result.model, map(str, tags))


def entries(results: Sequence[Results], shards: Sequence[Shard], plan: Plan) -> list[Entry]:
    """Each benchmark once. Where jobs overlap, a failure stands before a pass, and then the fullest mode."""
    required = {job_key(shard): shard.required for shard in shards}
    found: dict[str, list[Entry]] = defaultdict(list)
    for file in results:
        for entry in _entries_of(file, required[job_key(file)], plan):
            found[entry.result.id].append(entry)
    return [_with_compile_figures(max(alike, key=_rank), alike) for alike in found.values()]


def _entries_of(file: Results, required: bool, plan: Plan) -> Iterator[Entry]:
    manifest = manifest_of(file)
    timed, on_base = set(manifest.timed), set(manifest.on_base)
    from_history = any(leg.history for leg in plan.legs if leg.target == file.target)
    base_was_left_out = bool(plan.base) and file.base is None and not from_history and file.head.origin != "file"

    results = list(file.benchmarks)
    if file.manifest is None:
        results = [_with_the_runners_skip(result) for result in results]
    named = {result.id for result in results}
    for name in still_owed(file):
        if name not in named:
            results.append(_named(name, file.target))
    kept = {*named, *manifest.on_head}
    gone = Outcome(status="skipped", message="Head no longer has it.")
    for name in manifest.on_base:
        if name not in kept:
            results.append(_named(name, file.target, gone))

    for result in results:
        yield Entry(
            _with_acceptance(result, plan.accepted_changes),
            file,
            required,
            timed=result.id in timed,
            compared=file.mode != "validate",
            on_base=result.id in on_base or base_was_left_out,
            loosened=manifest.loosened.get(result.id, ()),
        )


def _with_acceptance(result: BenchmarkResult, globs: Sequence[str]) -> BenchmarkResult:
    if result.head is None or not (result.head.checked and result.head.checked.differs):
        return result
    accepted = any_fits(globs, result.target) or is_selected(result, globs)
    return result.model_copy(update={"head": with_acceptance(result.head, accepted)})


def _with_the_runners_skip(result: BenchmarkResult) -> BenchmarkResult:
    head = result.head
    if head and head.status == "skipped" and _TOO_FEW_CORES in (head.message or ""):
        return result.model_copy(update={"head": head.model_copy(update={"machine_fault": True})})
    return result


def _named(name: str, target: str, base: Outcome | None = None) -> BenchmarkResult:
    """A benchmark of which only the id is known."""
    model, _, rest = name.partition("/")
    case, *after_case = rest.split("/")
    variant = dict(axis.partition("=")[::2] for axis in after_case[1:])
    return BenchmarkResult(id=name, model=model, case=case or "default", target=target, variant=variant, base=base)


def _rank(entry: Entry) -> tuple[bool, bool, int, bool]:
    base, head = entry.result.base, entry.result.head
    if head is None:
        return False, False, _MODES.index(entry.file.mode), False
    blocks = head.machine_fault or (fails_unexpectedly(head) and not is_shared(base, head))
    return True, blocks, _MODES.index(entry.file.mode), head.status == "failed"


def _with_compile_figures(entry: Entry, alike: Sequence[Entry]) -> Entry:
    """Validating compares no figures, so where a job also compiled both sides, its figures stand."""
    validated = entry.result.head
    if entry.file.mode != "validate" or validated is None or fails_unexpectedly(validated):
        return entry
    for other in alike:
        if other.file.mode == "compile" and other.result.head:
            head = validated.model_copy(update={"metrics": validated.metrics | other.result.head.metrics})
            result = other.result.model_copy(update={"head": head})
            return replace(other, result=result, file=other.file.model_copy(update={"mode": "validate"}))
    return entry
