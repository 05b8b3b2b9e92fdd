"""A base from history, for targets that cannot afford to build one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, groupby, islice, takewhile
from typing import NamedTuple

from abreast.compare.aliases import renamed
from abreast.git import Repository
from abreast.history.commits import shallow_hint
from abreast.history.store import Label, Store, hardware_key, target_key
from abreast.schema.config import Config
from abreast.schema.errors import AbreastError
from abreast.schema.history import Entry, Figure, StoredRun
from abreast.schema.names import matches
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results, SideFacts
from abreast.schema.units import factor

RUNS_FOR_NOISE = 30
COMMITS_SEARCHED = 100
"""Of the ancestors that have runs of the target on this hardware."""

_FOREIGN_COMMITS_SEARCHED = 3


class _Sighting(NamedTuple):
    commit: str
    hardware: str
    entry: Entry


class _Past(NamedTuple):
    nearest: SideFacts | None
    sightings: dict[str, list[_Sighting]]  # By a benchmark's newest name, nearest first.


def with_base_from_history(
    results: Results,
    repository: Repository,
    base_commit: str,
    config: Config,
    *,
    models: Sequence[str] = (),
    elsewhere: Collection[str] = (),
) -> Results:
    """Fill each benchmark's base from the nearest ancestor of `base_commit` that ran it on the same hardware.

    The first shard also lists what history has and head lacks. For that it needs the globs that narrowed the run,
    `models`, and the benchmarks that other shards run, `elsewhere`. With no history, head stands and base says why.
    """
    store = Store.open(repository, config.history)
    try:
        labels = store.labels()
        line = [labels[commit] for commit in repository.ancestors(base_commit) if commit in labels]
        own, foreign = _search(store, line, results, config.aliases)
    except AbreastError as error:
        return results.model_copy(update={"base": SideFacts(origin="history", error=f"History is unreadable: {error}")})

    pasts = foreign.sightings | own.sightings
    benchmarks = [_with_base(one, pasts.get(one.id, []), results.machine.hardware) for one in results.benchmarks]
    if results.shard.startswith("1/"):
        benchmarks += _removed(results, own, models, elsewhere)

    nearest = own.nearest or foreign.nearest
    notes = [f"History passed over {problem}" for problem in store.damaged[:3]]
    if nearest is None:
        absence = f"{store.shelf} has no run of {results.target} at {base_commit[:7]} or an ancestor."
        notes.append(absence + shallow_hint(repository))
    elif nearest.commit != base_commit:
        stand_in = f"{nearest.commit or '':.7}, the nearest ancestor of {base_commit[:7]} in history"
        notes.append(f"The base of {results.target} is {stand_in}. A change may come from the commits between them.")
    return results.model_copy(update={"base": nearest, "benchmarks": benchmarks, "notes": [*results.notes, *notes]})


def _search(store: Store, line: list[list[Label]], results: Results, aliases: Mapping[str, str]) -> tuple[_Past, _Past]:
    """What the ancestors have on this hardware and, where that leaves a benchmark with nothing, on others."""
    former_targets = [old.split("/")[2] for old in aliases if old.count("/") >= 2]
    targets = {target_key(name) for name in (results.target, *former_targets)}
    newest = cache(lambda name: renamed(name, aliases))
    here = hardware_key(results.machine.hardware)
    wanted = {benchmark.id for benchmark in results.benchmarks}

    def commits(same: bool, limit: int) -> Iterable[list[Label]]:
        kept = ([one for one in labels if one.target in targets and (one.hardware == here) == same] for labels in line)
        return islice(filter(None, kept), limit)

    def read(commits: Iterable[list[Label]], enough: int) -> _Past:
        nearest, sightings, lacking = None, defaultdict[str, list[_Sighting]](list), set(wanted)

        def is_needed(name: str) -> bool:
            """The nearest commit is read whole, for what head has removed."""
            return nearest is None or newest(name) in lacking

        for _, runs in groupby(store.runs(chain.from_iterable(commits), is_needed), lambda run: run.commit):
            for run in sorted(runs, key=_started, reverse=True):
                hardware = run.machine.hardware
                for name, entry in run.benchmarks.items():
                    if run.target == results.target or newest(name) in wanted:
                        sightings[newest(name)].append(_Sighting(run.commit, hardware, entry))
                        nearest = nearest or SideFacts(commit=run.commit, origin="history", packages=run.packages)
            lacking -= {name for name in lacking if _is_enough(sightings.get(name, []), enough)}
            if not lacking and nearest:
                break
        return _Past(nearest, dict(sightings))

    own = read(commits(True, COMMITS_SEARCHED), RUNS_FOR_NOISE)
    return own, read([] if wanted <= own.sightings.keys() else commits(False, _FOREIGN_COMMITS_SEARCHED), 1)


def _is_enough(past: list[_Sighting], runs: int) -> bool:
    return len(past) >= runs and sum(not seen.entry.failure for seen in past) >= runs


def _started(run: StoredRun) -> float:
    return run.started.timestamp() if run.started else 0


def _with_base(benchmark: BenchmarkResult, past: list[_Sighting], hardware: str) -> BenchmarkResult:
    head = benchmark.head
    if head is None or not past:
        return benchmark
    # A failing head is excused only by the nearest run. A passing one is compared with the nearest that has figures.
    if head.status == "passed":
        passed = [seen for seen in past if not seen.entry.failure]
        needed = head.metrics.keys() & {"latency"} or head.metrics.keys()
        past = [seen for seen in passed if needed & seen.entry.figures.keys()] or passed or past
    nearest, inputs = past[0], head.facts.get("inputs")
    incomparable = benchmark.incomparable
    if nearest.hardware != hardware:
        if nearest.entry.failure:
            return benchmark
        incomparable = f"base ran on {nearest.hardware or 'unknown hardware'}, head on {hardware or 'unknown hardware'}"
    elif inputs and nearest.entry.inputs and inputs != nearest.entry.inputs:
        incomparable = f"base's inputs were {nearest.entry.inputs}, and head's are {inputs}"
    return benchmark.model_copy(update={"base": _outcome(past), "incomparable": incomparable})


def _removed(results: Results, past: _Past, models: Sequence[str], elsewhere: Collection[str]) -> list[BenchmarkResult]:
    present = {*results.pending, *elsewhere, *(one.id for one in results.benchmarks)}
    # A driver names its own figures, and kernels' rows follow from which passed, so only their own run can miss them.
    not_run = {name.partition("/")[0] for name in elsewhere} - {one.model for one in results.benchmarks}
    return [
        BenchmarkResult(
            id=name,
            model=entry.model,
            case=entry.case,
            target=results.target,
            variant=entry.variant,
            base=_outcome(seen),
        )
        for name, seen in past.sightings.items()
        if name not in present and past.nearest and seen[0].commit == past.nearest.commit
        if (entry := seen[0].entry).model not in not_run and not entry.model.startswith("kernel:")
        if not models or matches(models, name, entry.model)
    ]


def _outcome(past: list[_Sighting]) -> Outcome:
    commit, hardware, entry = past[0]
    if failure := entry.failure:
        return Outcome(
            status="failed", stage=failure.stage, message=failure.message, xfail=failure.xfail, commit=commit
        )
    same_machine = (seen.entry for seen in past if seen.hardware == hardware)
    alike = list(takewhile(lambda other: other.inputs == entry.inputs, same_machine))
    metrics = {
        name: _metric([other.figures[name] for other in alike if name in other.figures]) for name in entry.figures
    }
    return Outcome(status="passed", metrics=metrics, commit=commit)


def _metric(figures: list[Figure]) -> Metric:
    nearest = figures[0]
    recent = figures[: 1 if nearest.exact else RUNS_FOR_NOISE]
    values = [figure.value * scale for figure in recent if (scale := factor(figure.unit, nearest.unit))]
    return Metric(
        unit=nearest.unit,
        samples=values[::-1],
        kind="exact" if nearest.exact else "series",
        better=nearest.better,
        min_effect=nearest.min_effect,
        follows=nearest.follows,
    )
