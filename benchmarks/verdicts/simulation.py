"""False alarms and interval coverage over many seeded reports, drawn from recorded noise.

python -m benchmarks.verdicts.simulation
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from numpy.typing import NDArray

from abreast.compare.stats import paired
from abreast.timing import schedule, stopping
from benchmarks.verdicts import bars
from benchmarks.verdicts.steps import ENGINES
from benchmarks.verdicts.tables import Records, table
from benchmarks.verdicts.trials import Trial

NOISE = Path(__file__).with_name("noise.json")
"""The log ratios of unchanged pairs in millionths, by engine, and by machine and network. They are not centred."""

REPORTS = 1000
_RUN = 4
_ROWS_AT_ONCE = 10_000
_ROWS_WITH_A_CHANGE = 1000
_SIZES = (10, 100, 1000)
_HIGH_NOISE = 0.05

Values = NDArray[np.float64]


def record(records: Records) -> None:
    pools: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for step, trials in records:
        for trial in trials if step.tool == "abreast" and step.engine in ENGINES else []:
            if trial.planted == "unchanged":
                pools[step.engine][f"{step.condition} {trial.network}"] += _millionths(trial)
    if set(pools) != set(ENGINES):
        raise click.ClickException("Some engine has no unchanged pairs to record. Take more steps first.")
    _replace(pools)


def record_pretrained(trials: Sequence[Trial]) -> None:
    """All engines go into one pool, since a row of the simulation may need 256 pairs."""
    pool = [ratio for trial in trials if trial.planted == "unchanged" for ratio in _millionths(trial)]
    if len(pool) < stopping.MOST_PAIRS_IN_DOUBT:
        raise click.ClickException(f"There are only {len(pool)} unchanged pairs to record. Take more rounds first.")
    _replace({"pretrained": {"quiet": pool}})


def _millionths(trial: Trial) -> list[int]:
    return [round(ratio * 1e6) for ratio in paired.log_ratios(trial.base, trial.head)]


def _replace(pools: Mapping[str, Mapping[str, list[int]]]) -> None:
    NOISE.write_text(json.dumps({**json.loads(NOISE.read_text()), **pools}, separators=(",", ":")) + "\n")


def draw(pools: list[Values], rows: int, random: np.random.Generator) -> Values:
    """Runs of pairs stay together as they were recorded, so that drift stays in. No row has one twice."""
    drawn = []
    for pool in pools:
        runs = pool[: len(pool) // _RUN * _RUN].reshape(-1, _RUN)
        order = random.random((rows // len(pools), len(runs))).argsort(axis=1)
        drawn.append(runs[order[:, : stopping.MOST_PAIRS_IN_DOUBT // _RUN]].reshape(len(order), -1))
    return np.concatenate(drawn)


def measure(ratios: Values, alpha: float, min_effect: float, budget: int) -> stopping.Series:
    """One row, through the code that a run uses. A pair takes a second of the budget."""
    base, head = [1.0] * len(ratios), np.exp(ratios).tolist()
    allowance, pairs = stopping.Allowance(is_automatic=False), stopping.FEWEST_PAIRS
    while True:
        series = stopping.Series(base[:pairs], head[:pairs], alpha, min_effect)
        if stopping.is_settled([series]) or not allowance.goes_on(pairs, [series], pairs, budget):
            return series
        pairs += 2


def fails_the_gate(series: stopping.Series) -> bool:
    return series.verdict == "regressed" or series.doubt is not None


def alarms(ratios: Values, alpha: float, min_effect: float, budget: int) -> NDArray[np.bool_]:
    """For speed, only rows that could be 3 standard errors from zero at some count are measured. No other can alarm."""
    counts = np.arange(stopping.FEWEST_PAIRS, ratios.shape[1] + 1, 2)
    sums, squares = (np.cumsum(values, axis=1)[:, counts - 1] for values in (ratios, ratios**2))
    extremes = list(zip(_largest(ratios, counts), _largest(-ratios, counts), strict=True))
    found = np.zeros(len(ratios), bool)
    for cut, (high, negated_low) in enumerate(extremes):  # With so many pairs trimmed at each end.
        low, kept = -negated_low, counts - 2 * cut
        winsorized = squares + cut * (high**2 + low**2) - (sums + cut * (high + low)) ** 2 / counts
        means, errors = np.abs(sums / kept), np.sqrt(np.maximum(winsorized, 0) / kept / (kept - 1))
        found |= ((means > 3 * errors + paired.BIAS) & (means > 0.9 * min_effect) & (counts >= 10 * cut)).any(axis=1)
        sums, squares = sums - high - low, squares - high**2 - low**2
    for row in np.flatnonzero(found):
        series = measure(ratios[row], alpha, min_effect, budget)
        found[row] = fails_the_gate(series) or series.verdict == "improved"
    return found


def _largest(ratios: Values, counts: NDArray[np.int64]) -> Iterator[Values]:
    """The largest among the first so many pairs, then the second largest, and then the third."""
    for _ in range(3):
        largest = np.maximum.accumulate(ratios, axis=1)
        yield largest[:, counts - 1]
        ratios = np.minimum(ratios, np.pad(largest[:, :-1], [(0, 0), (1, 0)], constant_values=-np.inf))


def row_alpha(rows: int) -> float:
    return paired.REPORT_ALPHA * schedule.ALPHA_SHARES["latency"] / rows


def false_alarms(pools: list[Values], rows: int, min_effect: float, budget: int) -> float:
    random, reports = np.random.default_rng(rows), []
    for _ in range(REPORTS * rows // _ROWS_AT_ONCE):
        found = random.permutation(alarms(draw(pools, _ROWS_AT_ONCE, random), row_alpha(rows), min_effect, budget))
        reports += found.reshape(-1, rows).any(axis=1).tolist()
    return float(np.mean(reports))


def with_change(pools: list[Values], change: float, rows: int, budget: int) -> list[stopping.Series]:
    drawn = draw(pools, _ROWS_WITH_A_CHANGE, np.random.default_rng(0)) + np.log1p(change)
    return [measure(ratios, row_alpha(rows), 0.02, budget) for ratios in drawn]


def coverage(pools: list[Values], change: float, budget: int) -> float:
    intervals = [series.estimate.interval for series in with_change(pools, change, 100, budget)]
    return float(np.mean([interval is not None and interval[0] < change < interval[1] for interval in intervals]))


def main() -> None:
    lines, missed = [], []
    for engine, recorded in json.loads(NOISE.read_text()).items():
        as_recorded = [np.array(pool) / 1e6 for pool in recorded.values()]
        noisy = [(pool - pool.mean()) * _HIGH_NOISE / pool.std() + pool.mean() for pool in as_recorded]
        conditions = {"as recorded, 128 pairs": (as_recorded, 128), "5%, 6 pairs": (noisy, 6)}
        for condition, (pools, budget) in conditions.items():
            alarmed = [false_alarms(pools, rows, 0.02, budget) for rows in _SIZES]
            passed = [1 - fmean(map(fails_the_gate, with_change(pools, 0.3, rows, budget))) for rows in _SIZES]
            held = [coverage(pools, change, budget) for change in (0, 0.03, 0.1)]
            cells = [", ".join(f"{share:.1%}" for share in shares) for shares in (alarmed, passed, held)]
            lines.append([engine, condition, *cells])
            bad = {"false alarms": max(alarmed) > 0.01, "+30%": max(passed) >= 0.01, "intervals": min(held) < 0.98}
            missed += [f"{name} on {engine}, {condition}" for name, is_bad in bad.items() if is_bad]
    heads = ["Recording", "Noise and budget", "Unchanged reports that alarm or fail, at 10, 100 and 1,000 rows"]
    print(table([*heads, "A real +30% that passes", "Intervals that hold 0, +3% and +10%"], lines))
    bars.finish(missed)


if __name__ == "__main__":
    main()
