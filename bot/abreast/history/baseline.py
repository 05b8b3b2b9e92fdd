"""A base from history, for targets that cannot afford to build one."""

from collections.abc import Collection, Sequence

from abreast.compare.failures import fails_unexpectedly
from abreast.git import Repository
from abreast.history.commits import shallow_hint
from abreast.history.gaps import COMPILING
from abreast.history.past_runs import RUNS_FOR_NOISE, AncestorSearch, PastRun, PastRuns
from abreast.history.store import Store
from abreast.schema import plugins
from abreast.schema.errors import AbreastError
from abreast.schema.history import Figure, StoredBenchmark
from abreast.schema.names import driver_of, matches
from abreast.schema.report import LATENCIES
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results, SideFacts
from abreast.schema.settings.config import Config
from abreast.schema.units import factor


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
    benchmarks that other shards run, `elsewhere`. With no history, head has no base and a note says why. A job that
    only validates gets a base only where head failed.
    """
    validates = results.mode == "validate"
    wanted = {result.id for result in results.benchmarks if not validates or fails_unexpectedly(result.head)}
    if validates and not wanted:
        return results
    store = Store.open(repository, config.history)
    try:
        files = store.files()
        ancestors = [files[commit] for commit in repository.ancestors(base_commit) if commit in files]
        search = AncestorSearch(store, ancestors, results, config.aliases)
        same_hardware = search.on_this_hardware(wanted)
        other_hardware = PastRuns(None, {})
        if not wanted.issubset(same_hardware.by_benchmark):
            other_hardware = search.on_other_hardware(wanted)
    except AbreastError as error:
        why = f"History is unreadable: {error}"
        if validates:
            return results.model_copy(update={"notes": [*results.notes, why]})
        return results.model_copy(update={"base": SideFacts(origin="history", error=why)})

    found = other_hardware.by_benchmark | same_hardware.by_benchmark
    benchmarks = []
    for benchmark in results.benchmarks:
        if benchmark.id in wanted and benchmark.id in found:
            benchmarks.append(_with_base(benchmark, found[benchmark.id], results.machine.hardware))
        else:
            benchmarks.append(benchmark)
    if not validates:
        benchmarks += _removed(results, same_hardware, config, models, elsewhere)

    nearest = same_hardware.nearest or other_hardware.nearest
    notes = [f"History passed over {problem}" for problem in store.damaged[:3]]
    if nearest is None:
        absence = f"{store.storage} has no run of {results.target} at {base_commit[:7]} or an ancestor."
        notes.append(absence + shallow_hint(repository))
    elif nearest.commit != base_commit:
        ancestor = f"{nearest.commit or '':.7}, the nearest ancestor of {base_commit[:7]} in history"
        notes.append(f"The base of {results.target} is {ancestor}. A change may come from the commits between them.")
    base = nearest or results.base
    if results.base and results.base.error:  # Its checkout could not be listed, and history cannot make up for that.
        base = results.base
    return results.model_copy(update={"base": base, "benchmarks": benchmarks, "notes": [*results.notes, *notes]})


def _with_base(benchmark: BenchmarkResult, past: list[PastRun], hardware: str) -> BenchmarkResult:
    head = benchmark.head
    if head is None:
        return benchmark
    # A failing head is excused only by the nearest run. A passing one is compared with the nearest that has figures.
    if head.status == "passed":
        past = _comparable_runs(past, head)
    elif head.stage not in COMPILING:
        past = [run for run in past if run.benchmark.failure or not run.only_compiled] or past
    nearest = past[0]
    base_inputs, head_inputs = nearest.benchmark.inputs, head.facts.get("inputs")
    incomparable = benchmark.incomparable
    if nearest.hardware != hardware:
        if nearest.benchmark.failure:
            return benchmark
        incomparable = f"base ran on {nearest.hardware or 'unknown hardware'}, head on {hardware or 'unknown hardware'}"
    elif base_inputs and head_inputs and base_inputs != head_inputs:
        incomparable = f"base's inputs were {base_inputs}, and head's are {head_inputs}"
    return benchmark.model_copy(update={"base": _outcome(past), "incomparable": incomparable})


def _comparable_runs(past: list[PastRun], head: Outcome) -> list[PastRun]:
    """The runs that passed and measured what head did. Failing that, those that passed, or else all of them."""
    passed = [run for run in past if not run.benchmark.failure]
    needed = head.metrics.keys() & LATENCIES or set(head.metrics)
    measured = [run for run in passed if not needed.isdisjoint(run.benchmark.figures)]
    return measured or passed or past


def _removed(
    results: Results, past: PastRuns, config: Config, models: Sequence[str], elsewhere: Collection[str]
) -> list[BenchmarkResult]:
    """The benchmarks that the nearest ancestor ran and head lacks.

    History may lag behind base, so it decides only what a listing of base's checkout cannot show.
    """
    if past.nearest is None:
        return []
    present = {*results.pending, *elsewhere, *(result.id for result in results.benchmarks)}
    passed = {result.id for result in results.benchmarks if result.head and result.head.status == "passed"}
    base_is_listed = results.base is not None
    drivers: set[str] = set()
    target = config.targets.get(results.target)
    if target and plugins.engine(target.engine).measures_itself:
        drivers.update(elsewhere)
        if results.manifest:
            drivers.update(results.manifest.own)

    def is_removed(name: str, stored: StoredBenchmark) -> bool:
        if driver := driver_of(name, drivers):
            # A driver names its own figures, so only a run of that driver can show that one is gone.
            return driver in passed and results.mode == "measure"
        if base_is_listed or not results.shard.startswith("1/") or stored.model.startswith("kernel:"):
            return False
        return not models or matches(models, name, stored.model)

    removed = []
    for name, runs in past.by_benchmark.items():
        commit, _, stored, _ = runs[0]
        if name not in present and commit == past.nearest.commit and is_removed(name, stored):
            result = BenchmarkResult(
                id=name,
                model=stored.model,
                case=stored.case,
                target=results.target,
                variant=stored.variant,
                base=_outcome(runs),
            )
            removed.append(result)
    return removed


def _outcome(past: list[PastRun]) -> Outcome:
    """The nearest run's outcome. Earlier runs on the same hardware add samples, back to where the inputs changed."""
    commit, hardware, nearest, _ = past[0]
    if failure := nearest.failure:
        return Outcome(
            status="failed", stage=failure.stage, message=failure.message, xfail=failure.xfail, commit=commit
        )
    figures = []
    for run in past:
        if run.hardware != hardware:
            continue
        if run.benchmark.inputs != nearest.inputs:
            break
        figures.append(run.benchmark.figures)
    metrics = {}
    for name in nearest.figures:
        metrics[name] = _metric([by_metric[name] for by_metric in figures if name in by_metric])
    return Outcome(status="passed", metrics=metrics, commit=commit)


def _metric(figures: list[Figure]) -> Metric:
    nearest = figures[0]
    count = 1 if nearest.exact else RUNS_FOR_NOISE
    values = []
    for figure in figures[:count]:
        if scale := factor(figure.unit, nearest.unit):
            values.append(figure.value * scale)
    return Metric(
        unit=nearest.unit,
        samples=values[::-1],
        kind="exact" if nearest.exact else "series",
        better=nearest.better,
        min_effect=nearest.min_effect,
        follows=nearest.follows,
    )
