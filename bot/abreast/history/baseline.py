"""A base from history, for targets that cannot afford to build one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, groupby, islice, takewhile
from typing import NamedTuple

from abreast.compare.aliases import renamed
from abreast.compare.failures import fails_unexpectedly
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

    It also lists what history has and head lacks. For that it needs the globs that narrowed the run, `models`, and the
    benchmarks that other shards run, `elsewhere`. With no history, head stands and a note says why. A job that only
    validates gets a base only where head failed.
    """
    validates = results.mode == "validate"
    wanted = {result.id for result in results.benchmarks if not validates or fails_unexpectedly(result.head)}
    if validates and not wanted:
        return results
    store = Store.open(repository, config.history)
    try:
        labels = store.labels()
        line = [labels[commit] for commit in repository.ancestors(base_commit) if commit in labels]
        own, foreign = _search(store, line, results, wanted, config.aliases)
    except AbreastError as error:
        why = f"History is unreadable: {error}"
        if validates:
            return results.model_copy(update={"notes": [*results.notes, why]})
        return results.model_copy(update={"base": SideFacts(origin="history", error=why)})

    pasts = {name: past for name, past in (foreign.sightings | own.sightings).items() if name in wanted}
    benchmarks = [_with_base(one, pasts.get(one.id, []), results.machine.hardware) for one in results.benchmarks]
    if not validates:
        benchmarks += _removed(results, own, config, models, elsewhere)

    nearest = own.nearest or foreign.nearest
    notes = [f"History passed over {problem}" for problem in store.damaged[:3]]
    if nearest is None:
        absence = f"{store.shelf} has no run of {results.target} at {base_commit[:7]} or an ancestor."
        notes.append(absence + shallow_hint(repository))
    elif nearest.commit != base_commit:
        stand_in = f"{nearest.commit or '':.7}, the nearest ancestor of {base_commit[:7]} in history"
        notes.append(f"The base of {results.target} is {stand_in}. A change may come from the commits between them.")
    base = nearest or results.base
    if results.base and results.base.error:  # Its checkout could not be listed, and history cannot make up for that.
        base = results.base
    return results.model_copy(update={"base": base, "benchmarks": benchmarks, "notes": [*results.notes, *notes]})


def _search(
    store: Store, line: list[list[Label]], results: Results, wanted: set[str], aliases: Mapping[str, str]
) -> tuple[_Past, _Past]:
    """What the ancestors have on this hardware and, where that leaves a benchmark with nothing, on others."""
    former_targets = [old.split("/")[2] for old in aliases if old.count("/") >= 2]
    targets = {target_key(name) for name in (results.target, *former_targets)}
    here = hardware_key(results.machine.hardware)
    on_head = {benchmark.id for benchmark in results.benchmarks if benchmark.head}

    @cache
    def newest(name: str) -> str:
        return name if name in on_head else renamed(name, aliases)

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
                    if run.target == results.target or newest(name).split("/")[2:3] == [results.target]:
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


def _removed(
    results: Results, past: _Past, config: Config, models: Sequence[str], elsewhere: Collection[str]
) -> list[BenchmarkResult]:
    """History may lag behind base, so it speaks only of what no listing of base's checkout shows."""
    present = {*results.pending, *elsewhere, *(result.id for result in results.benchmarks)}
    target = config.targets.get(results.target)
    has_drivers = target is not None and target.engine == "command"
    is_listed = results.base is not None
    owed = results.manifest.own if results.manifest else []
    ran = {result.id for result in results.benchmarks if result.head and result.head.status == "passed"}
    drivers = {*owed, *elsewhere} if has_drivers else set()

    def is_removed(name: str, entry: Entry) -> bool:
        if driver := _driver_of(name, drivers):
            # A driver names its own figures, so only its own run can miss them.
            return driver in ran and results.mode == "measure"
        if is_listed or not results.shard.startswith("1/") or entry.model.startswith("kernel:"):
            return False
        return not models or matches(models, name, entry.model)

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
        if is_removed(name, entry := seen[0].entry)
    ]


def _driver_of(name: str, drivers: Collection[str]) -> str | None:
    """A driver's figure has the case `CASE:NAME`, or `NAME` alone if the driver has no cases."""
    model, _, rest = name.partition("/")
    case, _, rest = rest.partition("/")
    for own_case in (case.partition(":")[0], "default"):
        if (driver := f"{model}/{own_case}/{rest}") in drivers:
            return driver
    return None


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
