"""False alarms and interval coverage over many seeded reports, drawn from recorded noise.

python -m benchmarks.verdicts.simulation
"""

import json
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from abreast.compare.stats import paired
from abreast.timing import schedule
from benchmarks.verdicts import bars
from benchmarks.verdicts.steps import ENGINES
from benchmarks.verdicts.tables import Records, table

NOISE = Path(__file__).with_name("noise.json")
"""The log ratios of unchanged pairs in millionths, by engine, and by machine and network. They are not centred."""

REPORTS = 1000
_RUN = 4
_ROWS_AT_ONCE = 10_000
_ROWS_FOR_COVERAGE = 2000

Values = NDArray[np.float64]


def record(records: Records) -> None:
    pools: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for step, trials in records:
        for trial in trials if step.tool == "abreast" and step.engine in ENGINES else []:
            if trial.planted == "unchanged":
                ratios = paired.log_ratios(trial.base, trial.head)
                pools[step.engine][f"{step.condition} {trial.network}"] += [round(ratio * 1e6) for ratio in ratios]
    if set(pools) != set(ENGINES):
        raise click.ClickException("Some engine has no unchanged pairs to record. Take more steps first.")
    NOISE.write_text(json.dumps(pools, separators=(",", ":")) + "\n")


def draw(pools: list[Values], rows: int, random: np.random.Generator) -> Values:
    """Runs of pairs stay together as they were recorded, so that drift stays in. No row has one twice."""
    drawn = []
    for pool in pools:
        runs = pool[: len(pool) // _RUN * _RUN].reshape(-1, _RUN)
        chosen = random.random((rows // len(pools), len(runs))).argsort(axis=1)[:, : schedule.MOST_PAIRS // _RUN]
        drawn.append(runs[chosen].reshape(len(chosen), -1))
    return np.concatenate(drawn)


def measure(ratios: Values, risk: float, min_effect: float) -> paired.Estimate:
    """One row, through the code that a run uses."""
    base, head = [1.0] * len(ratios), np.exp(ratios).tolist()
    analyses = (n for n in paired.INTERIM_ANALYSES if schedule.is_settled(base[:n], head[:n], risk, min_effect))
    count = next(analyses, schedule.MOST_PAIRS)
    return paired.estimate(base[:count], head[:count], risk)


def alarms(ratios: Values, risk: float, min_effect: float) -> NDArray[np.bool_]:
    """For speed, only rows that are 3 standard errors from zero at some look are measured. No other can alarm."""
    analyses = np.array(paired.INTERIM_ANALYSES)
    means, squares = (np.cumsum(values, axis=1)[:, analyses - 1] / analyses for values in (ratios, ratios**2))
    errors = np.sqrt(np.maximum(squares - means**2, 0) / (analyses - 1))
    found = ((np.abs(means) > 3 * errors + paired.BIAS) & (np.abs(means) > 0.9 * min_effect)).any(axis=1)
    for row in np.flatnonzero(found):
        found[row] = paired.decide(measure(ratios[row], risk, min_effect), min_effect) in ("regressed", "improved")
    return found


def row_risk(rows: int) -> float:
    return paired.REPORT_ALPHA * schedule.ALPHA_SHARES["latency"] / rows


def false_alarms(pools: list[Values], rows: int, min_effect: float) -> float:
    random, reports = np.random.default_rng(rows), []
    for _ in range(REPORTS * rows // _ROWS_AT_ONCE):
        found = random.permutation(alarms(draw(pools, _ROWS_AT_ONCE, random), row_risk(rows), min_effect))
        reports += found.reshape(-1, rows).any(axis=1).tolist()
    return float(np.mean(reports))


def coverage(pools: list[Values], change: float) -> float:
    rows = draw(pools, _ROWS_FOR_COVERAGE, np.random.default_rng(0)) + np.log1p(change)
    intervals = [measure(row, row_risk(100), 0.02).interval for row in rows]
    return float(np.mean([interval is not None and interval[0] < change < interval[1] for interval in intervals]))


def main() -> None:
    lines, missed = [], []
    for engine, recorded in json.loads(NOISE.read_text()).items():
        pools = [np.array(pool) / 1e6 for pool in recorded.values()]
        usual, with_none = ([false_alarms(pools, rows, least) for rows in (10, 100, 1000)] for least in (0.02, 0))
        held = [coverage(pools, change) for change in (0, 0.03, 0.1)]
        cells = [", ".join(f"{share:.1%}" for share in shares) for shares in (usual, with_none, held)]
        lines.append([engine, str(sum(map(len, pools))), *cells])
        missed += [f"false alarms on {engine}"] * (max(*usual, *with_none) > 0.01)
        missed += [f"intervals on {engine}"] * (min(held) < 0.98)
    heads = ["Engine", "Recorded pairs", "Reports with a false alarm at 10, 100 and 1,000 rows"]
    print(table([*heads, "The same with no minimum effect", "Intervals that hold 0, +3% and +10%"], lines))
    bars.finish(missed)


if __name__ == "__main__":
    main()
