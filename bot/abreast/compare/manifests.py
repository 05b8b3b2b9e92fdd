"""Holding a results file to its manifest."""

from collections import defaultdict
from collections.abc import Sequence

from abreast.schema.plan import Leg, Plan
from abreast.schema.results import Manifest, Results, tally_of


def manifest_of(file: Results) -> Manifest:
    """What the job owed. A file of format 1, or another tool's, is taken to owe what it names."""
    if file.manifest:
        return file.manifest
    heads = {result.id: result.head for result in file.benchmarks if result.head}
    own = [*heads, *file.pending]
    timed = []
    if file.mode == "measure":
        timed = [name for name, head in heads.items() if head.options.get("measure", True)]
    return Manifest(target=file.target, mode=file.mode, shard=file.shard, on_head=own, own=own, timed=timed)


def still_owed(file: Results) -> list[str]:
    """The benchmarks that the job was to run, and has no result for."""
    done = {result.id for result in file.benchmarks if result.head}
    own = file.manifest.own if file.manifest else []
    unreported = [name for name in own if name not in done]
    return list(dict.fromkeys([*file.pending, *unreported]))


def shortfall(file: Results) -> str | None:
    """Why the file is less than its job had to say."""
    if owed := still_owed(file):
        return f"it stopped with {len(owed)} still to run"
    if file.format == 1 and file.manifest is None and file.tally is None:
        return None
    if file.manifest is None:
        return "its results have no manifest"
    if file.tally is None:
        return "it stopped before it had finished its results"
    if file.tally != tally_of(file):
        return "its results are not all that it wrote"
    return None


def other_commit(file: Results, plan: Plan) -> str | None:
    """How the file's commits differ from the plan's, or from those that its job began with."""
    if file.head.origin == "file":  # The commit that another tool names may be of the library that it measured.
        return None
    heads = [plan.checkout]
    bases = [plan.base]
    if file.manifest:
        heads.append(file.manifest.head)
        bases.append(file.manifest.base)
    for due in filter(None, heads):
        if file.head.commit != due:
            return f"its results are of {_commit(file.head.commit)}, not of {_commit(due)}"
    if file.base and file.base.origin == "checkout" and (file.base.commit or not file.base.error):
        for due in filter(None, bases):
            if file.base.commit != due:
                return f"its base is {_commit(file.base.commit)}, not {_commit(due)}"
    if plan.base and file.manifest and file.manifest.base not in (None, plan.base):
        return f"its base is {_commit(file.manifest.base)}, not {_commit(plan.base)}"
    return None


def other_request(file: Results, leg: Leg | None) -> str | None:
    """How what the job was asked differs from what its results, or the plan, say."""
    manifest = file.manifest
    if manifest is None:
        return None
    if (manifest.target, manifest.mode, manifest.shard) != (file.target, file.mode, file.shard):
        return f"its manifest is that of {manifest.target} ({manifest.mode}, shard {manifest.shard})"
    if leg and manifest.models and not (leg.models and set(leg.models) <= set(manifest.models)):
        return f"it ran only {', '.join(manifest.models)}, which is less than the plan asks for"
    return None


def disagreements(results: Sequence[Results]) -> dict[int, str]:
    """By their place in `results`, the shards that do not add up to their target."""
    groups: dict[tuple[object, ...], dict[int, Manifest]] = defaultdict(dict)
    for index, file in enumerate(results):
        if manifest := file.manifest:
            count = manifest.shard.partition("/")[2]
            narrowing = frozenset(manifest.models) if count == "1" else None
            groups[manifest.target, manifest.mode, count, narrowing][index] = manifest
    found: dict[int, str] = {}
    for group in groups.values():
        if problem := _disagreement(list(group.values())):
            found |= dict.fromkeys(group, problem)
    return found


def _disagreement(shards: Sequence[Manifest]) -> str | None:
    count = shards[0].shard.partition("/")[2]
    if count != "1" and len({frozenset(shard.on_head) for shard in shards}) > 1:
        return "its shards disagree on which benchmarks the target has"
    if str(len({shard.shard for shard in shards})) != count:
        return None  # `job_states` names those that are missing.
    covered: set[str] = set()
    for shard in shards:
        covered.update(shard.own)
    for shard in shards:
        for name in shard.on_head:
            if name not in covered:
                return f"no shard was to run {name}"
    return None


def _commit(commit: str | None) -> str:
    return f"commit {commit[:7]}" if commit else "no known commit"
