"""`abreast calibrate`: a target against itself, to show what a runner's noise lets abreast find."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from abreast import cache
from abreast.compare.stats import paired
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.errors import MachineError
from abreast.schema.results import BenchmarkResult
from abreast.sides.checkout import Checkout
from abreast.timing import schedule, stopping


@dataclass(frozen=True)
class Noise:
    benchmark: str
    milliseconds: float
    pairs: int
    scatter: float  # The standard deviation of a pair's log ratio.
    found: paired.Estimate  # The truth is zero.
    findable: float

    @property
    def false_alarm(self) -> bool:
        return paired.decide(self.found, 0) in ("regressed", "improved")


def calibrate(checkout: Checkout, target: str, models: Sequence[str], settings: Sequence[str], rows: int) -> str:
    with cache.scratch() as home:
        # With no minimum effect nothing is ever ruled out, so each benchmark uses its whole budget.
        settings = [*settings, "min-effect=0"]
        request = RunRequest(
            target, checkout, home / "out.json", checkout, models=models, settings=settings, time_identical=True
        )
        results = run_target(request)
    alpha = paired.REPORT_ALPHA * schedule.ALPHA_SHARES["latency"] / rows
    noises, untimed = [], []
    for result in results.benchmarks:
        if noise := noise_of(result, alpha):
            noises.append(noise)
        else:
            untimed.append(result.id)
    untimed.sort()
    if not noises:
        why = results.head.error or " ".join(results.notes) or "The log above says why each benchmark failed."
        raise MachineError(f"Nothing was timed on {target}. {why}")
    return describe(noises, untimed, results.machine.hardware, rows)


def noise_of(result: BenchmarkResult, alpha: float) -> Noise | None:
    if result.base is None or result.head is None:
        return None
    base, head = result.base.metrics.get("latency"), result.head.metrics.get("latency")
    if base is None or head is None or len(head.samples) < 2:
        return None
    ratios = paired.log_ratios(base.samples, head.samples)
    scatter, found = statistics.stdev(ratios), paired.estimate(base.samples, head.samples, alpha)
    findable = paired.findable(scatter, len(ratios), alpha)
    return Noise(result.id, statistics.fmean(head.samples), len(ratios), scatter, found, findable)


def describe(noises: Sequence[Noise], untimed: Sequence[str], hardware: str, rows: int) -> str:
    heads = ["Benchmark", "Latency (ms)", "Pairs", "Noise of a pair", "Against itself", "Smallest change found"]
    table = [heads] + [
        [
            noise.benchmark,
            f"{noise.milliseconds:.4g}",
            str(noise.pairs),
            f"{noise.scatter:.1%}",
            f"{noise.found.change:+.2%}",
            f"{noise.findable:.1%}",
        ]
        for noise in noises
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
    worst = max(noises, key=lambda noise: noise.findable)
    summary = (
        f"On {hardware}, within the budget and in a report of {rows} rows, abreast finds a change of "
        f"{worst.findable:.1%} in any of these nine times in ten, if `min-effect` is well below that."
    )
    if worst.pairs * 4 <= stopping.MOST_PAIRS:
        summary += " Four times the budget about halves it."
    lines += ["", summary]
    for noise in noises:
        if noise.false_alarm:
            change = f"{noise.found.change:+.2%}"
            lines.append(f"{noise.benchmark} differs from itself by {change}. Keep its `min-effect` above that.")
    lines += [f"{name} was not timed." for name in untimed]
    return "\n".join(lines)
