"""Which compile times are worth sampling in fresh pairs, and taking those."""

import heapq
import math
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abreast.build.builder import StepBuilder
from abreast.compare.stats import paired
from abreast.run import driver, stages
from abreast.run.checks import definitions
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.sides import machine
from abreast.timing import locks, stopping
from abreast.timing.samplers import stated_budget
from abreast.worker.requests import Call

COMPILE_TIME = "compile-time"

_BUDGETS = 20
_MOST_SLOWDOWN = 10  # A slower side is what is looked for, so it may take this much longer again.
_MOST_THAT_LOOK_UNCHANGED = 12
_MOST_PAST_THEIR_BUDGET = 1  # One finding fails the gate, and its six pairs may take an hour.


def worth_sampling(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """All that look changed. Where the compiler differs, also the quickest of those that have no verdict yet."""
    firsts = [(comparison, first) for comparison in comparisons if (first := _first_samples(comparison))]
    reach = paired.reach_in_a_crowd([math.log(new / old) for _, (old, new) in firsts])
    changed, undecided, long = [], [], []
    for comparison, (old, new) in sorted(firsts, key=lambda item: item[1]):
        assert comparison.base is not None
        affordable = _seconds(comparison) / stopping.FEWEST_PAIRS / 2
        least = _min_effect(comparison.base)
        if max(old, new) > affordable * _MOST_SLOWDOWN:
            continue
        if min(old, new) > affordable:
            if new - old >= least * old:
                long.append((new / old, comparison))
        elif abs(new - old) >= least * old:
            changed.append(comparison)
        elif _compiler_differs(comparison) and paired.decide(paired.lone(old, new, reach), least) == "inconclusive":
            undecided.append(comparison)
    worst = heapq.nlargest(_MOST_PAST_THEIR_BUDGET, long, key=lambda item: item[0])
    return changed + [comparison for _, comparison in worst] + undecided[:_MOST_THAT_LOOK_UNCHANGED]


def _first_samples(comparison: Comparison) -> tuple[float, float] | None:
    """They may be from the cache."""
    base, head = comparison.working_base, comparison.head
    if base is None or not head.ok:
        return None
    old, new = base.metrics_of("").get(COMPILE_TIME), head.metrics_of("").get(COMPILE_TIME)
    if old is None or new is None or new.identical or min(old.samples[0], new.samples[0]) <= 0:
        return None
    return old.samples[0], new.samples[0]


def _compiler_differs(comparison: Comparison) -> bool:
    """The sides' compiles differ. This says whether something other than the model may be why."""
    base, head = comparison.base, comparison.head
    assert base is not None and head.model is not None and head.executable is not None
    if head.benchmark.settings != base.benchmark.settings or head.side.builds(head.benchmark.engine.requires):
        return True
    if head.side.packages != base.side.packages:
        return True
    is_the_same_model = not definitions.has_changed(head, base) and not head.model.program.needs.user_code
    return is_the_same_model and head.executable.step is not None


def sampled(comparison: Comparison, alpha: float) -> Comparison:
    """The first samples chose this row, so they are no evidence for it. Fresh pairs replace them."""
    assert comparison.base is not None
    trials = [comparison.base, comparison.head]
    samples: list[list[float]] = [[], []]
    with locks.reserve(len(machine.cores())):
        end = time.monotonic() + _seconds(comparison)
        while _goes_on(samples, alpha, _min_effect(trials[0]), end - time.monotonic()):
            for side in (1, 0) if len(samples[1]) % 2 else (0, 1):
                again = _compiled_again(trials[side], samples[side])
                if not again.ok:
                    trials[side] = again
                    return replace(comparison, base=trials[0], head=trials[1])
    for side, trial in enumerate(trials):
        metric = trial.metrics_of("")[COMPILE_TIME].model_copy(update={"samples": samples[side], "risk": alpha})
        trials[side] = driver.with_metrics(trial, {COMPILE_TIME: metric})
    return replace(comparison, base=trials[0], head=trials[1])


def _goes_on(samples: Sequence[Sequence[float]], alpha: float, min_effect: float, seconds_left: float) -> bool:
    pairs = len(samples[1])
    if pairs < stopping.FEWEST_PAIRS or pairs % 2:
        return True
    series = stopping.Series(samples[0], samples[1], alpha, min_effect)
    if stopping.is_settled([series]) or pairs >= stopping.MOST_PAIRS:
        return False
    return seconds_left > 0 or series.doubt == "suspect"


def _compiled_again(trial: Trial, samples: list[float]) -> Trial:
    def compile_cold(builder: StepBuilder) -> Trial:
        if trial.executable and trial.executable.step:
            product = builder.perform_afresh(trial.executable.step)
            seconds, folder = product.value[COMPILE_TIME], product.folder.path
        else:  # Loading compiles, unless it finds its cache filled.
            assert trial.outputs is not None
            folder = Path(tempfile.mkdtemp(dir=trial.side.home))
            called = stages.call_model(replace(trial.outputs.loadable, workspace=folder), Call(), {})
            seconds = called.evidence.compile_seconds or 0
        shutil.rmtree(folder)
        samples.append(seconds)
        return trial

    return driver.attempt(trial, "compile", compile_cold)


def _seconds(comparison: Comparison) -> float:
    assert comparison.base is not None
    return (stated_budget([comparison.base.benchmark, comparison.head.benchmark]) or stopping.USUAL_BUDGET) * _BUDGETS


def _min_effect(base: Trial) -> float:
    return paired.min_effect_of(COMPILE_TIME, base.benchmark.min_effect(COMPILE_TIME))
