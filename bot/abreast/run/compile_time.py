"""Compile time, which may alert only once it has been sampled like any other noisy figure."""

import shutil
import tempfile
import time
from pathlib import Path

from abreast.compare import paired
from abreast.run import locks, machine, schedule, tasks, torch_compile
from abreast.run.attempt import Attempt, budget_of
from abreast.run.build import compiler_inputs

_METRIC = "compile-time"
_BUDGETS = 6  # Sampling may take this many times the benchmark's budget.
_MOST_SLOWDOWN = 10  # A slower side is what is looked for, so it may take this much longer again.


def looks_changed(head: Attempt, base: Attempt) -> bool:
    """Whether the first samples, which may be from the cache, are far enough apart to be worth more."""
    if _METRIC not in head.metrics or _METRIC not in base.metrics or head.metrics[_METRIC].identical:
        return False
    before, after = base.metrics[_METRIC].samples[0], head.metrics[_METRIC].samples[0]
    far = abs(after / before - 1) >= paired.min_effect_of(_METRIC, base.benchmark.min_effect(_METRIC))
    each = _seconds(head, base) / schedule.FEWEST_PAIRS / 2
    return far and min(before, after) <= each and max(before, after) <= each * _MOST_SLOWDOWN


def sample_again(head: Attempt, base: Attempt, risk: float) -> None:
    """The first samples chose this row, so they are no evidence for it. Fresh pairs replace them."""
    samples: dict[str, list[float]] = {"base": [], "head": []}
    min_effect = paired.min_effect_of(_METRIC, base.benchmark.min_effect(_METRIC))
    with locks.reserve(len(machine.cores())):
        end = time.monotonic() + _seconds(head, base)
        while not schedule.is_settled(samples["base"], samples["head"], risk, min_effect):
            pair = len(samples["head"])
            if schedule.is_spent(pair, end - time.monotonic()):
                break
            for attempt in (base, head)[:: -1 if pair % 2 else 1]:
                stage = attempt.stage
                with attempt.at("compile"):
                    samples[attempt.side.name].append(_compile(attempt))
                if not attempt.ok:
                    return
                attempt.stage = stage
    for attempt in (base, head):
        update = {"samples": samples[attempt.side.name], "risk": risk}
        attempt.metrics[_METRIC] = attempt.metrics[_METRIC].model_copy(update=update)


def _seconds(head: Attempt, base: Attempt) -> float:
    return budget_of([head, base]) * _BUDGETS


def _compile(attempt: Attempt) -> float:
    if attempt.benchmark.engine == "torch":
        return torch_compile.cold_seconds(attempt)
    task = tasks.making("module", attempt.benchmark, attempt.fetched.options)
    out = Path(tempfile.mkdtemp(dir=attempt.side.home))
    reply = attempt.make_afresh(task, attempt.job(task, compiler_inputs(attempt)), out)
    shutil.rmtree(out)
    return float(reply["data"]["metrics"][_METRIC])
