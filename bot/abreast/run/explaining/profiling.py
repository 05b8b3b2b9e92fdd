"""Profiling the sides in alternation, in a few fresh pairs of processes."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool

from abreast.api import StageFailed
from abreast.build.builder import Loadable
from abreast.explain.matching import has_times
from abreast.run.explaining.budget import Deadline
from abreast.run.trial import Trial
from abreast.sides.processes import Worker
from abreast.timing import locks, placement
from abreast.worker import Spans
from abreast.worker.generation import Phase
from abreast.worker.profiling import BeginProfile, TellProfile
from abreast.worker.requests import TimeBatch

_PROCESSES = 3
_SECONDS_FOR_A_PAIR = 2.0
_MOST_ROUNDS = 8  # Each has two calls of each side.


def profiles_of(trials: Sequence[Trial], phase: Phase | None, deadline: Deadline) -> list[list[Spans]] | None:
    """Each side's, from each of its processes. None if the engine does not profile."""
    threads = 1 if any("large" in trial.benchmark.options.tags for trial in trials) else len(trials)
    with ThreadPool(threads) as pool:
        loadables = [found for found in pool.map(partial(_loadable, phase, deadline), trials) if found]
    if len(loadables) < len(trials):
        return None
    keeps_heap = trials[-1].facts.get("heap") == "kept"
    pairs: list[list[Spans]] = []
    deadline.check()
    with locks.reserve_for([trial.benchmark for trial in trials]) as cores:
        while len(pairs) < _PROCESSES and (deadline.left > 0 or not pairs):
            pairs.append(_profile_once(loadables, cores, keeps_heap, deadline))
    sides = [list(side) for side in zip(*pairs, strict=True)]
    if not all(has_times([process]) for side in sides for process in side):
        raise StageFailed("The profiler saw no operation.")
    return sides


def _loadable(phase: Phase | None, deadline: Deadline, trial: Trial) -> Loadable | None:
    trial = deadline.bound(trial)
    assert trial.executable is not None and trial.imported is not None and trial.imported.inputs is not None
    program = replace(trial.executable.program, phase=phase)
    builder = trial.builder(program)
    step = trial.benchmark.engine.profile(trial.benchmark, program, trial.imported.inputs, builder)
    return builder.loadable(step) if step else None


def _profile_once(
    loadables: Sequence[Loadable], cores: Sequence[int], keeps_heap: bool, deadline: Deadline
) -> list[Spans]:
    with ExitStack() as stack:
        workers = [_loaded(loadable, cores, keeps_heap, stack) for loadable in loadables]
        end = time.monotonic() + min(_SECONDS_FOR_A_PAIR, deadline.left)
        for _ in range(_MOST_ROUNDS):
            for worker in (*workers, *reversed(workers)):
                worker.pause(False)
                worker.ask(TimeBatch(1))
                worker.pause(True)
            if time.monotonic() > end:
                break
        for worker in workers:
            worker.pause(False)
        return [worker.ask(TellProfile()) for worker in workers]


def _loaded(loadable: Loadable, cores: Sequence[int], keeps_heap: bool, stack: ExitStack) -> Worker:
    """Of several instances, the first stands for all."""
    variant, topology = placement.demand_of(loadable.benchmark), placement.topology()
    worker = stack.enter_context(loadable.fork(placement.divide(cores, variant, topology)[0]))
    worker.ask(loadable.request(placement.own_cores(cores, variant, topology)[0]))
    worker.ask(BeginProfile(keeps_heap))
    worker.pause(True)
    return worker
