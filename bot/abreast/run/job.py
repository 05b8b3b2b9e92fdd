"""One matrix job, from two checkouts to a results file."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain
from multiprocessing.pool import ThreadPool

from abreast import cache, terminal
from abreast.api import StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.compare.failures import fails_unexpectedly
from abreast.compare.stats.paired import REPORT_ALPHA
from abreast.run import comparison as compare
from abreast.run import compile_time, driver, folders, rows
from abreast.run.checks import changes, definitions, own, with_base
from abreast.run.comparison import Comparison
from abreast.run.explaining.findings import with_explanations
from abreast.run.journal import Journal
from abreast.run.measuring import Timing
from abreast.run.preparation import Preparation
from abreast.run.request import RunRequest
from abreast.run.selection import Selection, choose
from abreast.run.trial import Trial
from abreast.schema.errors import AbreastError
from abreast.schema.names import any_fits, matches
from abreast.schema.records import Stage
from abreast.schema.results import KernelFinding, Results
from abreast.sides import machine
from abreast.sides.side import Side
from abreast.suite.select import parse_shard
from abreast.timing import locks, schedule

_MOST_BUILDS_AT_ONCE = 8


def run_target(
    request: RunRequest, selection: Selection | None = None, add_base: Callable[[Results], Results] | None = None
) -> Results:
    """Also writes the results to `request.out`, as it goes.

    With `add_base`, which gives head's finished results a base from elsewhere, base's checkout is only listed.
    """
    selection = selection or choose(request)
    with Journal(request, selection) as journal, ExitStack() as stack:
        sides = Preparation(request, selection, journal, stack.enter_context(cache.scratch()), stack)
        work = None
        if head := sides.head():
            work = _TargetRun(request, selection, journal, head, None if add_base else sides.base)
            work.run()
        results = journal.seal(add_base(journal.results) if add_base else journal.results)
        if work is None:
            return results
        # The results are whole before this begins, so nothing that happens to it can change a verdict.
        try:
            for explained in with_explanations(results, work):
                results = journal.seal(explained)
        except Exception as error:  # noqa: BLE001 - The file holds the last results that could be written.
            terminal.log(f"Explaining the findings has stopped: {error!r}")
        return results


class _TargetRun:
    """The order of a job's work. It holds the newest value of each comparison."""

    def __init__(
        self,
        request: RunRequest,
        selection: Selection,
        journal: Journal,
        head: Side,
        set_up_base: Callable[[], Side | None] | None,
    ) -> None:
        self.request, self.target = request, selection.config.target(request.target)
        self._selection, self._journal, self._set_up_base = selection, journal, set_up_base
        self._comparisons = {benchmark.id: Comparison(driver.begin(benchmark, head)) for benchmark in selection.head}
        self._waiting: set[str] = set()  # The ids of those that are still to be timed.
        self._alpha = REPORT_ALPHA * (request.share or 1 / parse_shard(request.shard)[1])
        self._name = request.target if request.shard == "1/1" else f"{request.target} {request.shard}"

    def run(self) -> None:
        mode, inspector = self.request.mode, self._selection.head[0].engine.inspector()
        if mode != "validate":
            self._comparisons = {name: self._with_base(found) for name, found in self._comparisons.items()}
        placeholders = inspector.placeholders(self._selection.head) if inspector else []
        self._journal.expect(placeholders)
        with terminal.group(f"{self._name}: {'compiling' if mode == 'compile' else 'validating'}"):
            self._validate_all()
        further = inspector.examine(self) if inspector else []
        self._journal.expect([comparison.id for comparison in further], in_place_of=placeholders)
        if mode != "validate":
            self._sample_compiles()
        for comparison in further:
            self._comparisons[comparison.id] = comparison
            self._waiting.add(comparison.id)
        if self._waiting:
            with terminal.group(f"{self._name}: timing"):
                self._time_all()
        if mode == "validate":
            self._look_at_base()

    @property
    def comparisons(self) -> Sequence[Comparison]:
        return list(self._comparisons.values())

    def update(self, comparison: Comparison) -> None:
        """It goes into the results, unless it has yet to be timed."""
        self._comparisons[comparison.id] = comparison
        if comparison.id in self._waiting and comparison.head.ok:
            return
        self._waiting.discard(comparison.id)
        comparison = compare.with_the_runner_cleared(comparison)
        if not self._is_accepted(comparison):
            comparison = compare.with_its_difference_refused(comparison)
        try:
            comparison = folders.with_failures_kept(comparison, self.request.out)
        except (OSError, ValueError, AbreastError, StageFailed) as error:
            terminal.log(f"{comparison.id}: the files that repeat its failure could not be kept: {error}")
        if comparison.head.outputs and comparison.head.outputs.figures:
            self.note(*comparison.head.outputs.figures.notes)
        self._journal.record(list(rows.results_of(comparison)))

    def _is_accepted(self, comparison: Comparison) -> bool:
        benchmark, globs = comparison.head.benchmark, self.request.accepted_changes
        return any_fits(globs, benchmark.target) or matches(
            globs, benchmark.id, benchmark.model, benchmark.options.tags
        )

    def _is_to_be_timed(self, comparison: Comparison) -> bool:
        if comparison.id not in self._selection.timed or not comparison.head.ok:
            return False
        return not compare.differs(comparison) or self.request.may_accept_later or self._is_accepted(comparison)

    def add_kernel(self, finding: KernelFinding) -> None:
        self._journal.add_kernel(finding)

    def note(self, *notes: str) -> None:
        self._journal.note(*notes)

    @cached_property
    def _base(self) -> Side | None:
        """It is set up when a benchmark first needs it. Validating may never need it."""
        return self._set_up_base() if self._set_up_base else None

    def _with_base(self, comparison: Comparison) -> Comparison:
        benchmark = self._selection.on_base(comparison.head.benchmark)
        if comparison.base or benchmark is None or self._base is None:
            return comparison
        return replace(comparison, base=driver.begin(benchmark, self._base))

    def base_of(self, comparison: Comparison) -> Trial | None:
        """As far as it has run, which may be not at all."""
        return self._with_base(comparison).base

    def validate_base(self, comparison: Comparison) -> Comparison:
        comparison = self._with_base(self._comparisons[comparison.id])
        if comparison.base and comparison.base.stage is None:
            last: Stage = "compile" if comparison.head.benchmark.options.compile_only else "check"
            with terminal.activity(f"Running {comparison.id} on base"):
                comparison = replace(comparison, base=driver.advance(comparison.base, last))
            self._comparisons[comparison.id] = comparison
        return comparison

    def _validate_all(self) -> None:
        total = len(self._comparisons)
        with terminal.activity(f"Building {total} benchmarks", total) as show:
            for done, built in enumerate(_built(self.comparisons, self.request.mode != "compile"), 1):
                comparison = compare.with_one_compile_noted(built)
                benchmark = comparison.head.benchmark
                if self.request.mode != "compile" and not benchmark.options.compile_only:
                    with locks.reserve(0, locks.devices_of(*comparison.benchmarks)):
                        comparison = compare.validated(comparison)
                    if comparison.base is None and own.needs_base(comparison.head):
                        comparison = self._held_to_base(comparison)
                if self._is_to_be_timed(comparison):
                    may_skip = not self.request.time_identical and not _expects_of_its_timing(benchmark)
                    if may_skip and compare.is_identical(comparison):
                        comparison = compare.as_identical(comparison)
                    else:
                        self._waiting.add(comparison.id)
                self.update(comparison)
                show(done)

    def _held_to_base(self, comparison: Comparison) -> Comparison:
        """For a job that has not run base. Only as much of base runs as its outputs take."""
        head = comparison.head
        if self._selection.on_base(head.benchmark) is None or self._set_up_base is None:
            return comparison
        base = self._with_base(comparison).base
        if base is None:
            return replace(comparison, head=changes.without_base(head, "base could not run"))
        with locks.reserve(0, locks.devices_of(head.benchmark, base.benchmark)):
            base = driver.advance(base, "fetch")
            if definitions.has_changed(head, base) or not with_base.has_only_to_be_fetched(head, base):
                base = driver.advance(base, "check")
            held = compare.held_to_base(Comparison(head, base))
        return Comparison(held.head) if base.ok and base.stage == "fetch" else held

    def _sample_compiles(self) -> None:
        alpha = self._alpha * schedule.ALPHA_SHARES["compile-time"] / len(self._comparisons)
        for comparison in compile_time.worth_sampling(self.comparisons):
            with terminal.activity(f"Timing the compile of {comparison.id}"):
                self.update(compile_time.sampled(comparison, alpha))

    def _time_all(self) -> None:
        """Each benchmark gets its own budget. The time that early verdicts save then goes to those still undecided."""
        # A side has room for few kinds of fork server, so the benchmarks of a kind go one after another.
        kinds: dict[object, list[Comparison]] = defaultdict(list)
        waiting = [comparison for comparison in self.comparisons if comparison.id in self._waiting]
        if self.request.mode == "validate":  # A check may have brought base in. Only head is timed.
            waiting = [Comparison(comparison.head) for comparison in waiting]
        for comparison in waiting:
            assert comparison.head.outputs is not None
            kinds[comparison.head.outputs.loadable.sandbox.server].append(comparison)
        in_order = list(chain.from_iterable(kinds.values()))
        sides = {trial.side for comparison in in_order for trial in (comparison.head, comparison.base) if trial}
        self._waiting.clear()

        undecided, saved = [], 0.0
        with terminal.activity(f"Timing {len(in_order)} benchmarks", len(in_order)) as show:
            for done, comparison in enumerate(in_order, 1):
                timing = Timing(comparison, self._alpha / len(in_order), sides)
                self.update(timing.take())
                for measurement in timing.measurements:
                    saved += max(0, measurement.budget - measurement.seconds)
                    if measurement.is_undecided and not comparison.incomparable:
                        undecided.append((comparison.id, timing, measurement))
                show(done)
        for position, (name, timing, measurement) in enumerate(undecided):
            if saved > 0:
                spent = measurement.seconds
                with terminal.activity(f"Timing {name} further"):
                    measurement.take(saved / (len(undecided) - position))
                self.update(timing.so_far())
                saved -= measurement.seconds - spent

    def _look_at_base(self) -> None:
        """Validate base where head has not passed, and time it too if that is where. Head does not run again."""
        for comparison in self.comparisons:
            head = comparison.head
            if not (fails_unexpectedly(head.outcome()) or rows.reports_a_failure(head) or head.has_an_idle_option):
                continue
            with locks.reserve(0, locks.devices_of(*self._with_base(comparison).benchmarks)):
                looked = self.validate_base(comparison)
                if not head.ok:
                    looked = compare.held_to_base(looked)
            if head.stage == "measure" and (base := looked.working_base):
                timed_alone = Timing(Comparison(base), REPORT_ALPHA, [head.side, base.side]).take()
                looked = replace(looked, base=timed_alone.head)
            if looked.base:
                self.update(looked)


def _expects_of_its_timing(benchmark: AnyBenchmark) -> bool:
    golden, xfail = benchmark.options.golden, benchmark.options.xfail
    return golden.latency is not None or bool(xfail and "measure" in xfail.stages)


def _built(comparisons: Sequence[Comparison], to_run: bool) -> Iterator[Comparison]:
    """Each comparison, as soon as both its sides have been compiled."""
    # Heads first: a base that is the same then comes from the cache, and does not wait for it on a core.
    work = [(position, comparison.head) for position, comparison in enumerate(comparisons)]
    work += [(position, comparison.base) for position, comparison in enumerate(comparisons) if comparison.base]

    def build(item: tuple[int, Trial]) -> tuple[int, Trial]:
        position, trial = item[0], driver.advance(item[1], "compile", to_run=to_run)
        if to_run and position == 0:  # The others mostly need the same server.
            driver.look_ahead(trial)
        return position, trial

    threads = min(len(machine.cores()), _MOST_BUILDS_AT_ONCE)
    if any("large" in trial.benchmark.options.tags for _, trial in work):  # Its export takes most of the memory.
        threads = 1
    done: dict[int, dict[str, Trial]] = defaultdict(dict)
    with ThreadPool(threads) as pool:
        for position, trial in pool.imap_unordered(build, work):
            sides = done[position]
            sides[trial.side.name] = trial
            if "head" in sides and ("base" in sides or comparisons[position].base is None):
                yield Comparison(sides["head"], sides.get("base"))
