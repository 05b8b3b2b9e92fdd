"""The engine `command`: a team's own benchmark driver, run in each side's checkout by turns."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from statistics import fmean

from abreast import terminal
from abreast.compare import paired
from abreast.compare.failures import fails_unexpectedly
from abreast.run import command_results, faults, locks, placement, process_options, schedule
from abreast.run.attempt import Attempt, budget_of
from abreast.run.base_on_demand import BaseOnDemand
from abreast.run.build import take_step
from abreast.run.command_results import Figures
from abreast.run.comparison import Comparison
from abreast.run.journal import Journal
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.run.workers import WorkerError
from abreast.schema.results import Checked, Metric, Outcome
from abreast.sides.commands import run_logged, tail

_RUNS_WITH_NO_BASE = schedule.FEWEST_PAIRS


def run(
    comparisons: Sequence[Comparison],
    request: RunRequest,
    selection: Selection,
    journal: Journal,
    base: BaseOnDemand,
    risk: float,
) -> None:
    share = risk / len(comparisons)
    with terminal.group(f"{request.target}: running commands"):
        for comparison in comparisons:
            head, drivers = comparison.head, [_Driver(attempt) for attempt in comparison.attempts]
            if request.mode != "compile":
                with terminal.activity(f"Running {head.benchmark.id}"):
                    _run_by_turns(drivers, head.benchmark.id in selection.timed, share)
            if request.mode == "validate" and drivers[0].has_failed and (attempt := base.attach(comparison)):
                drivers.append(_Driver(attempt))
                with terminal.activity(f"Running {head.benchmark.id} on base"):
                    _run_by_turns(drivers[1:], head.stage == "measure", share)
            comparison.clear_the_runner()
            _record(drivers, share, journal)


@dataclass
class _Driver:
    """One side's command, and the figures of its runs."""

    attempt: Attempt
    first: Figures = field(default_factory=Figures)  # It shows that the command works, and warms its caches.
    runs: list[Figures] = field(default_factory=list)

    def __post_init__(self) -> None:
        take_step(self.attempt, "fetch")

    @property
    def has_failed(self) -> bool:
        """Whether the command failed unexpectedly, or says that one of its benchmarks did."""
        reported = any(outcome.status == "failed" for outcome in self.first.unmeasured.values())
        return reported or fails_unexpectedly(self.attempt.outcome())

    def measured(self, name: str) -> bool:
        return self.attempt.ok and name in self.first.names and name not in self.first.unmeasured

    def check(self, cores: Sequence[int]) -> None:
        attempt = self.attempt
        with attempt.at("run"):
            self._prove_libraries()
            self.first = self._once(cores)
            attempt.stage, attempt.checked = "check", Checked(against="runs")

    def measure(self, cores: Sequence[int]) -> None:
        with self.attempt.at("measure"):
            figures = self._once(cores)
            if lost := next((key for key in self.first.values if key not in figures.values), None):
                message = f"Its first run gave the {lost[1]} of {lost[0]}, and a later run did not."
                if reported := figures.unmeasured.get(lost[0]):
                    message += f" It says: {reported.message or reported.status}"
                raise WorkerError(message, figures.log)
            self.runs.append(figures)

    def samples(self, key: tuple[str, str]) -> list[float]:
        return [figures.values[key].samples[0] for figures in self.runs]

    def _prove_libraries(self) -> None:
        """A Python in the command's own variables says which libraries and modules those give."""
        benchmark, side = self.attempt.benchmark, self.attempt.side
        server = side.server(side.python.environment, process_options.variables(benchmark, side.python), [])
        options = {"folders": list(map(str, side.forbidden))}
        with server.fork(benchmark.options.timeout) as worker:
            job = {"source": "", "engine": "", "device": "", "options": options, "paths": {}}
            found = worker.ask("make", product="process_facts:report", job=job)["data"]
        self.attempt.refuse_foreign(found["origins"])
        self.attempt.facts |= process_options.proof(benchmark.variant, found["facts"])

    def _once(self, cores: Sequence[int]) -> Figures:
        benchmark, root = self.attempt.benchmark, self.attempt.side.checkout.path
        glob, shares = benchmark.options.results, placement.divide(cores, benchmark.variant, placement.topology())
        before = command_results.stamps(root, glob) if glob else {}
        with ThreadPool(len(shares)) as pool:
            seconds, logs = zip(*pool.starmap(self._instance, enumerate(shares)), strict=True)
        if all(shares):
            self.attempt.facts["ran on cores"] = placement.describe(shares, placement.topology())
        if glob:
            return command_results.read_fresh(root, glob, before, "\n".join(filter(None, logs)))
        return command_results.of_time(fmean(seconds))

    def _instance(self, number: int, cores: Sequence[int]) -> tuple[float, str]:
        """Its seconds and the end of its log. It runs in a thread of its own, whose cores the command inherits."""
        benchmark, side = self.attempt.benchmark, self.attempt.side
        variant, command = benchmark.variant, benchmark.options.command or []
        own = {
            "OMP_NUM_THREADS": str(variant.threads),
            "ABREAST_SIDE": side.name,
            "ABREAST_MODEL_DIR": str(benchmark.folder),
            "ABREAST_DEVICE": benchmark.device,
            "ABREAST_THREADS": str(variant.threads),
            "ABREAST_BATCH_SIZE": str(variant.batch_size or ""),
            "ABREAST_INSTANCE": str(number),
        }
        variables = side.python.environment.variables | own | process_options.variables(benchmark, side.python)
        if cores and sys.platform == "linux":
            os.sched_setaffinity(0, cores)
        with tempfile.TemporaryDirectory(dir=side.home) as folder:
            log, limit = Path(folder, "log"), benchmark.options.timeout
            began = time.perf_counter()
            try:
                status = run_logged(command, side.checkout.path, variables, log, limit)
            except subprocess.TimeoutExpired:
                problem = f"The command did not end in {limit:g} s. If it needs longer, raise `timeout`."
            else:
                if status == 0:
                    return time.perf_counter() - began, tail(log)
                problem = "The command " + (f"ended with status {status}." if status > 0 else f"got signal {-status}.")
            raise WorkerError(problem, tail(log), [shlex.join(command)])


def _run_by_turns(drivers: Sequence[_Driver], timed: bool, risk: float) -> None:
    head, benchmark = drivers[0].attempt, drivers[0].attempt.benchmark
    count, best_first = placement.claim([one.attempt.benchmark.variant for one in drivers], placement.topology())
    devices = locks.devices_of(benchmark)
    with locks.reserve(count, devices, best_first) as cores:
        for driver in drivers:
            driver.attempt.need_cores(timed=False)
            if driver.attempt.ok:
                driver.check(cores)
            if head.ok:
                driver.attempt.need_cores(timed)
        end = time.monotonic() + budget_of(one.attempt for one in drivers)
        while timed and head.ok and not _is_settled(list(_working(drivers)), risk):
            pairs = len(drivers[0].runs)
            if schedule.is_spent(pairs, end - time.monotonic()):
                break
            for driver in _working(drivers[:: 1 if pairs % 2 else -1]):
                driver.measure(cores)


def _working(drivers: Sequence[_Driver]) -> Iterator[_Driver]:
    return (driver for driver in drivers if driver.attempt.ok)


def _is_settled(drivers: Sequence[_Driver], risk: float) -> bool:
    if len(drivers) == 1:
        return len(drivers[0].runs) >= _RUNS_WITH_NO_BASE
    head, base = drivers

    def settled(key: tuple[str, str]) -> bool:
        before, after = base.samples(key), head.samples(key)
        if not all(0 < value < float("inf") for value in before + after):
            return True  # It has no ratios, so more pairs would not narrow anything.
        least = paired.min_effect_of(key[1], base.attempt.benchmark.min_effect(key[1]))
        return schedule.is_settled(before, after, risk / len(head.first.values), least)

    return len(head.runs) in paired.LOOKS and all(map(settled, head.first.values.keys() & base.first.values.keys()))


def _record(drivers: Sequence[_Driver], risk: float, journal: Journal) -> None:
    """The command is one benchmark, and each name in its results is another."""
    head, benchmark = drivers[0], drivers[0].attempt.benchmark
    journal.note(*head.first.notes)
    names = [name for driver in drivers for name in driver.first.names] if head.attempt.ok else []
    for name in dict.fromkeys([command_results.ITSELF, *names]):
        outcomes = [_outcome(driver, name, risk / max(1, len(head.first.values)), drivers) for driver in drivers]
        case = benchmark.case if not name else name if benchmark.case == "default" else f"{benchmark.case}:{name}"
        journal.record(replace(benchmark, case=case), outcomes[0], outcomes[1] if outcomes[1:] else None, None)


def _outcome(driver: _Driver, name: str, risk: float, sides: Sequence[_Driver]) -> Outcome | None:
    outcome, figures = driver.attempt.outcome(), driver.first
    if not driver.attempt.ok:
        return outcome
    if name in figures.unmeasured:
        reported = faults.diagnose_reported(figures.unmeasured[name], any(side.measured(name) for side in sides))
        return reported.model_copy(update={"xfail": outcome.xfail, "options": outcome.options})
    if name != command_results.ITSELF and name not in figures.names:
        return None

    def metric(key: tuple[str, str]) -> Metric:
        least = driver.attempt.benchmark.min_effect(key[1])
        return figures.values[key].model_copy(
            update={"samples": driver.samples(key), "min_effect": least, "risk": risk}
        )

    own = [key for key in figures.values if key[0] == name and driver.runs]
    return outcome.model_copy(update={"metrics": {key[1]: metric(key) for key in own}})
