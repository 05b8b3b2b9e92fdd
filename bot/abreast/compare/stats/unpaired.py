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
