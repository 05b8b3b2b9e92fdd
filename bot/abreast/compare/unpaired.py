"""The rules for figures that were taken apart from one another. docs/reports.md explains them."""

import math
import statistics
from collections.abc import Sequence

from abreast.compare.paired import Estimate
from abreast.compare.spread import mean, stddev, student
from abreast.schema.results import Metric

THRESHOLD = 0.05
"""The least change that counts. A machine drifts between two runs by more than it does within one."""

CROWD = 20
"""How many rows it takes for their scatter to show the noise between two runs."""


def sample_count(metric: Metric) -> int:
    stated = metric.count if len(metric.samples) == 1 and metric.stddev is not None else None
    return min(stated or len(metric.samples), 1 << 40)


def welch_reach(base: Metric, head: Metric, risk: float) -> float:
    """Half the width of Welch's interval for the log of the ratio of the means."""
    counts = [sample_count(base), sample_count(head)]
    variances = [_noise(side) ** 2 / count for side, count in zip((base, head), counts, strict=True)]
    total = sum(variances)
    if total == 0:
        return 0
    freedom = 1 / sum((part / total) ** 2 / (count - 1) for part, count in zip(variances, counts, strict=True))
    return student(freedom, risk) * math.sqrt(total)


def stated_reach(base: Metric, head: Metric) -> float:
    """Without samples to test, the two figures' own spreads must at least not overlap."""
    return _noise(base) + _noise(head)


def crowd_reach(log_ratios: Sequence[float], risk: float) -> float:
    """How far noise alone may move a row, going by how all the rows of its metric moved.

    Noise scatters rows both ways and a real change mostly pushes them one way, so the narrower side is taken.
    """
    if len(log_ratios) < CROWD:
        return 0
    # A sixth of a normal distribution lies more than 0.967 deviations to each side of its centre.
    low, *_, high = statistics.quantiles(log_ratios, n=6)
    deviation = max(0, min(-low, high)) / 0.967
    return student(len(log_ratios) / 4, risk) * deviation


def around(log_ratio: float, reach: float) -> Estimate:
    return Estimate(math.expm1(log_ratio), (math.expm1(log_ratio - reach), math.expm1(min(log_ratio + reach, 700))))


def _noise(metric: Metric) -> float:
    deviation = stddev(metric.samples) if len(metric.samples) > 1 else abs(metric.stddev or 0)
    return deviation / mean(metric.samples)
