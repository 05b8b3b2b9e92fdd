"""The mean, median and standard deviation of one side's figures."""

import math
import statistics
from collections.abc import Sequence

from scipy.special import stdtrit

from abreast.schema.report import Spread
from abreast.schema.results import Metric
from abreast.schema.units import factor


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def stddev(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.sqrt(math.fsum([(value - centre) ** 2 for value in values]) / (len(values) - 1))


def student(freedom: float, alpha: float) -> float:
    """How many standard errors an interval reaches to each side, to miss with chance `alpha`."""
    return -float(stdtrit(freedom, alpha / 2))


def spread(metric: Metric) -> Spread | None:
    """The median and deviation are those of a call's time. The interval rests on the samples, which are processes."""
    samples = metric.samples
    if metric.kind == "exact" or not samples:
        return None
    values = _times_per_call(metric) or samples
    interval = None
    if len(samples) > 1 and metric.kind != "series":
        centre = mean(samples)
        reach = student(len(samples) - 1, 0.01) * stddev(samples) / math.sqrt(len(samples))
        interval = (centre - reach, centre + reach)
    return Spread(
        samples=metric.count or len(samples),
        median=statistics.median(values) if len(values) > 1 else None,
        stddev=stddev(values) if len(values) > 1 else metric.stddev,
        interval=interval,
        percentiles={name: value for name, value in metric.percentiles.items() if math.isfinite(value)},
    )


def _times_per_call(metric: Metric) -> list[float]:
    scale = factor("ns", metric.unit)
    if scale is None:
        return []
    times = []
    for process in metric.batches:
        for calls, wall, queued in zip(process.calls, process.wall, process.queued, strict=False):
            if calls > 0 and 0 <= queued <= wall < 1 << 63:
                times.append((wall - queued) / calls * scale)
    return times
