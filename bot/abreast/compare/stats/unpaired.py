"""The rules for figures that were taken apart from one another. docs/reports.md explains them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from abreast.compare.stats.paired import Estimate
from abreast.compare.stats.spread import mean, stddev, student
from abreast.schema.results import Metric

THRESHOLD = 0.05
"""The least change that counts. A machine drifts between two runs by more than it does within one."""

CROWD = 20
"""How many rows it takes for their scatter to show the noise between two runs."""

USUAL_NOISE = 0.1
"""By how much a timing differs from run to run on a shared machine, as a standard deviation."""

_LEAST_NOISE = 0.001  # Figures are rounded, so equal ones do not prove that there is none.
_MEDIAN_SIZE = 0.6745  # Of a normal variable, in standard deviations.


@dataclass(frozen=True)
class Scatter:
    """The noise between two runs, as a standard deviation of log ratios, and how well it is known."""

    deviation: float
    freedom: float


def scatter(log_ratios: Sequence[float]) -> Scatter | None:
    """Noise scatters rows both ways and a real change mostly pushes them one way, so the narrower side is taken."""
    if len(log_ratios) < CROWD:
        return None
    # A sixth of a normal distribution lies more than 0.967 deviations to each side of its centre. One quantile knows
    # the deviation about as well as a quarter as many samples would.
    low, *_, high = statistics.quantiles(log_ratios, n=6)
    return Scatter(max(0, min(-low, high)) / 0.967, len(log_ratios) / 4)


def reach_among_few(others: Sequence[float], is_noisy: bool, alpha: float) -> float:
    """How far noise may move the log ratio of two lone figures, with too few `others` for `scatter`.

    It assumes a shared machine, unless the others are steady enough to show a quiet one, or scatter more widely.
    """
    deviation = USUAL_NOISE * math.sqrt(2) if is_noisy else 0
    rises, falls = [ratio for ratio in others if ratio > 0], [-ratio for ratio in others if ratio < 0]
    if min(len(rises), len(falls)) >= 3:
        deviation = max(deviation, min(statistics.median(rises), statistics.median(falls)) / _MEDIAN_SIZE)
    reaches = [statistics.NormalDist().inv_cdf(1 - alpha / 6) * deviation]
    if others:
        # Real changes among the others do not move the median, but it knows less than the mean square does.
        mean_square = math.sqrt(statistics.fmean(ratio**2 for ratio in others))
        middle = statistics.median(map(abs, others)) / _MEDIAN_SIZE
        reaches.append(student(len(others), alpha / 3) * max(mean_square, _LEAST_NOISE))
        reaches.append(student(max(1, len(others) / 3), alpha / 3) * max(middle, _LEAST_NOISE))
    return min(reaches)


def sample_count(metric: Metric) -> int:
    stated = metric.count if len(metric.samples) == 1 and metric.stddev is not None else None
    return min(stated or len(metric.samples), 1 << 40)


def can_test(base: Metric, head: Metric) -> bool:
    return min(sample_count(base), sample_count(head)) > 1


def reach(base: Metric, head: Metric, crowd: Scatter | None, alpha: float) -> float:
    """How far noise alone may move the log of the ratio of the means. It is 0 where nothing shows the noise."""
    # Without samples to test, the two figures' own spreads must at least not overlap.
    own = _welch(base, head, alpha) if can_test(base, head) else _noise(base) + _noise(head)
    if crowd is None:
        return max(own, 0)
    return max(own, student(crowd.freedom, alpha) * crowd.deviation)


def around(log_ratio: float, reach: float) -> Estimate:
    return Estimate(math.expm1(log_ratio), (math.expm1(log_ratio - reach), math.expm1(min(log_ratio + reach, 700))))


def _welch(base: Metric, head: Metric, alpha: float) -> float:
    counts = [sample_count(base), sample_count(head)]
    variances = [min(_noise(side), 1e6) ** 2 / count for side, count in zip((base, head), counts, strict=True)]
    total = sum(variances)
    if total == 0:
        return 0
    freedom = 1 / sum((part / total) ** 2 / (count - 1) for part, count in zip(variances, counts, strict=True))
    return student(freedom, alpha) * math.sqrt(total)


def _noise(metric: Metric) -> float:
    deviation = stddev(metric.samples) if len(metric.samples) > 1 else abs(metric.stddev or 0)
    return deviation / mean(metric.samples)
