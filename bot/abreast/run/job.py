"""One matrix job, from two checkouts to a results file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from multiprocessing.pool import ThreadPool
from pathlib import Path

from abreast import cache, terminal
from abreast.compare.failures import fails_unexpectedly
from abreast.compare.paired import REPORT_RISK
from abreast.run import compile_time, kernels, locks, machine, schedule
from abreast.run.attempt import Attempt
from abreast.run.base_on_demand import BaseOnDemand
from abreast.run.build import build
from abreast.run.comparison import Comparison
from abreast.run.failures import keep_failures
from abreast.run.journal import Journal
from abreast.run.measure import Measurement
from abreast.run.preparation import Preparation
from abreast.run.request import RunRequest
from abreast.run.selection import Selection, choose
from abreast.run.side import Side
from abreast.run.validate import validate
from abreast.run.workers import WorkerError
from abreast.schema.results import Results
from abreast.suite.benchmark import Benchmark
from abreast.suite.select import parse_shard


def run_target(
    request: RunRequest, selection: Selection | None = None, add_base: Callable[[Results], Results] | None = None
) -> Results:
    """Also writes the results to `request.out`, as it goes.

    With `add_base`, which gives head's finished results a base from elsewhere, base's checkout is only listed.
    """
    selection = selection or choose(request)
    journal = Journal(request, selection)
    with ExitStack() as stack:
        home: Path = stack.enter_context(cache.scratch())
        sides = Preparation(request, selection, journal, home, stack)
        if head := sides.head():
            _run(request, selection, journal, head, _no_base if add_base else sides.base)
    if add_base:
        return journal.seal(add_base(journal.results))
    return journal.seal(journal.results)


def _no_base() -> None:
    return None


def _run(
    request: RunRequest, selection: Selection, journal: Journal, head: Side, set_up_base: Callable[[], Side | None]
) -> None:
    comparisons = [Comparison(Attempt(benchmark, head), None) for benchmark in selection.head]
    base = BaseOnDemand(selection, set_up_base)
    if request.mode != "validate":
        for comparison in comparisons:
            base.attach(comparison)
    risk = REPORT_RISK * (request.share or 1 / parse_shard(request.shard)[1])
    name = request.target + ("" if request.shard == "1/1" else f" {request.shard}")
    if selection.head[0].engine == "command":
        from abreast.run import command_models  # Its readers of other tools' results are slow to import.

        command_models.run(comparisons, request, selection, journal, base, risk)
        return
    # Which kernels get rows is known only once they are examined. Until then one name stands for them.
    all_kernels = []
    if any(benchmark.options.kernels for benchmark in selection.head):
        all_kernels.append(f"kernel:*/default/{request.target}")
    journal.expect(all_kernels)
    with terminal.group(f"{name}: {'compiling' if request.mode == 'compile' else 'validating'}"):
        to_time = _validate_all(comparisons, request, selection, journal)
    of_kernels = kernels.examine(comparisons, request, selection, journal, base)
    journal.expect([comparison.head.benchmark.id for comparison in of_kernels], in_place_of=all_kernels)
    to_time += of_kernels
    if request.mode == "validate":
        # A kernel's failure may have brought base in, but only head is to be timed.
        to_time = [Comparison(comparison.head, None) for comparison in to_time]
    else:
        _time_compiles(comparisons, to_time, risk, journal)
    if to_time:
        with terminal.group(f"{name}: timing"):
            _time_all(to_time, risk, journal)
    if request.mode == "validate":
        _look_at_base(comparisons, base, journal)


def _validate_all(
    comparisons: Sequence[Comparison], request: RunRequest, selection: Selection, journal: Journal
) -> list[Comparison]:
    """Records those that need no timing, and gives the rest."""
    wanted = set()
    with terminal.activity(f"Building {len(comparisons)} benchmarks", len(comparisons)) as show:
        for done, one in enumerate(_built(comparisons, request.mode != "compile"), 1):
            one.note_one_compile()
            benchmark = one.head.benchmark
            if request.mode != "compile":
                with locks.reserve(0, locks.devices_of(benchmark)):
                    one.incomparable = validate(one.head, one.base)
            if benchmark.id in selection.timed and one.head.ok:
                if one.identical and not request.time_identical and not _expects_of_its_timing(benchmark):
                    one.skip_timing()
                else:
                    wanted.add(benchmark.id)
            if benchmark.id not in wanted:
                _record(one, journal)
            show(done)
    return [one for one in comparisons if one.head.benchmark.id in wanted]


def _expects_of_its_timing(benchmark: Benchmark) -> bool:
    golden, xfail = benchmark.options.golden, benchmark.options.xfail
    return golden.latency is not None or bool(xfail and xfail.stage == "measure")


def _look_at_base(comparisons: Sequence[Comparison], base: BaseOnDemand, journal: Journal) -> None:
    for comparison in comparisons:
        if fails_unexpectedly(comparison.head.outcome()):
            base.run(comparison)
            if comparison.base:
                _record(comparison, journal)


def _built(comparisons: Sequence[Comparison], to_run: bool) -> Iterator[Comparison]:
    """Each comparison, as soon as both its sides are built."""
    work = [(at, attempt) for at, one in enumerate(comparisons) for attempt in one.attempts]
    # Heads first: a base that is the same then comes from the cache, and does not wait for it on a core.
    work.sort(key=lambda item: item[1].side.name == "base")
    left = Counter(at for at, _ in work)

    def build_one(item: tuple[int, Attempt]) -> int:
        build(item[1], to_run)
        return item[0]

    # A large model takes most of a machine's memory to export.
    large = any("large" in attempt.benchmark.options.tags for _, attempt in work)
    with ThreadPool(1 if large else min(len(machine.cores()), 8)) as pool:
        for at in pool.imap_unordered(build_one, work):
            left[at] -= 1
            if not left[at]:
                yield comparisons[at]


def _time_compiles(every: Sequence[Comparison], to_time: list[Comparison], risk: float, journal: Journal) -> None:
    for one in every:
        base = one.working_base
        if base and one.head.ok and compile_time.looks_changed(one.head, base):
            with terminal.activity(f"Timing the compile of {one.head.benchmark.id}"):
                compile_time.sample_again(one.head, base, risk * schedule.RISK_SHARES["compile-time"] / len(every))
            if not any(one is other for other in to_time):
                _record(one, journal)


def _time_all(comparisons: Sequence[Comparison], risk: float, journal: Journal) -> None:
    """Each benchmark gets its own budget first. What the clear ones leave then goes to the doubtful."""
    sides = {attempt.side for one in comparisons for attempt in one.attempts}
    # A side has room for few kinds of parent, so those of a kind go one after another.
    kinds: dict[str, list[Comparison]] = defaultdict(list)
    for one in comparisons:
        kinds[one.head.kind_of_parent].append(one)
    in_order = chain.from_iterable(kinds.values())
    work = [(one, Measurement(one.head, one.working_base, risk / len(comparisons), sides)) for one in in_order]
    with terminal.activity(f"Timing {len(work)} benchmarks", len(work)) as show:
        for done, (one, measurement) in enumerate(work, 1):
            measurement.take(measurement.budget)
            _record(one, journal)
            show(done)
    doubtful = [(one, measurement) for one, measurement in work if measurement.doubtful and not one.incomparable]
    for at, (one, measurement) in enumerate(doubtful):
        left = sum(other.budget - other.seconds for _, other in work)
        if left > 0:
            with terminal.activity(f"Timing {one.head.benchmark.id} further"):
                measurement.take(left / (len(doubtful) - at))
            _record(one, journal)


def _record(one: Comparison, journal: Journal) -> None:
    one.clear_the_runner()
    try:
        keep_failures(one.head, one.base, journal.out)
    except (OSError, ValueError, WorkerError) as error:
        terminal.log(f"{one.head.benchmark.id}: the files that repeat its failure could not be kept: {error}")
    journal.record(one.head.benchmark, one.head.outcome(), one.base.outcome() if one.base else None, one.incomparable)
