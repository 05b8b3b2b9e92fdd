"""Choosing and applying the rule by which two sides' figures for one metric get a verdict."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from abreast.compare.stats import paired, series, unpaired
from abreast.compare.stats.paired import INTERVAL_ALPHA, REPORT_ALPHA, Estimate
from abreast.compare.stats.spread import mean
from abreast.schema.report import TIMINGS, Rule, Verdict, family
from abreast.schema.results import Metric
from abreast.schema.units import is_clocked


@dataclass(frozen=True)
class Pair:
    """Both sides' figures for one metric: finite, at least one each, and in the same unit."""

    target: str
    metric: str
    base: Metric
    head: Metric

    @property
    def rule(self) -> Rule:
        if self.head.kind == "exact":
            return "exact"
        if min(*self.base.samples, *self.head.samples) <= 0:  # The other rules work on ratios.
            return "threshold"
        if self.base.kind == "series":
            return "history" if len(self.base.samples) >= series.ENOUGH_RUNS else "short-history"
        if "paired" in (self.base.kind, self.head.kind) and (self.base.kind == self.head.kind or self.count == 1):
            return "paired"
        if unpaired.can_test(self.base, self.head):
            return "test"
        return "threshold"

    @property
    def min_effect(self) -> float:
        """Base's, so that a pull request cannot loosen its own bar."""
        stated = self.base.min_effect
        if stated is not None and 0 <= stated < math.inf:
            return stated
        default = paired.default_min_effect(self.metric)
        if self.rule in ("test", "threshold"):
            return max(default, unpaired.THRESHOLD)
        return default

    @property
    def count(self) -> int:
        """How many samples both sides have."""
        return min(len(self.base.samples), len(self.head.samples))

    @property
    def is_lone(self) -> bool:
        """Whether it is one compile on each side."""
        return (
            self.metric == "compile-time" and self.rule == "paired" and self.base.kind == "paired" and self.count == 1
        )

    @property
    def shows_no_noise(self) -> bool:
        """Whether it is a lone figure with no range, for which the user has set no threshold either."""
        sides = (self.base, self.head)
        has_spread = any(side.stddev or len(side.samples) > 1 for side in sides)
        return self.rule == "threshold" and min(self.figures) > 0 and not has_spread and self.base.min_effect is None

    @property
    def crowd(self) -> tuple[str, str, str]:
        """Rows with the same crowd saw the same noise."""
        return self.target, self.metric, self.head.unit

    @property
    def figures(self) -> tuple[float, float]:
        return figure(self.base), figure(self.head)


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    base: float
    change: float | None = None
    interval: tuple[float, float] | None = None
    min_effect: float | None = None
    message: str | None = None
    doubt: paired.Doubt | None = None


def figure(metric: Metric) -> float:
    """The one number that stands for a side."""
    if metric.kind == "series":
        return metric.samples[-1]
    return mean(metric.samples)


def rule_on(pairs: Sequence[Pair]) -> list[Ruling]:
    """All of a report's pairs are judged together, because they share one chance of a false alarm."""
    crowds: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for pair in pairs:
        base, head = pair.figures
        if pair.rule in ("test", "threshold") and base > 0 and head > 0:
            crowds[pair.crowd].append(math.log(head / base))
    scatters = {crowd: unpaired.scatter(log_ratios) for crowd, log_ratios in crowds.items()}
    reaches = _reaches_of_lone_pairs(pairs)
    rulings = []
    for pair, alpha in zip(pairs, _alphas(pairs), strict=True):
        if pair.is_lone and paired.is_beyond_luck(*pair.figures, pair.min_effect):
            base, head = pair.figures
            message = "the compile is too long to repeat, and chance cannot explain so much"
            rulings.append(Ruling("inconclusive", base, head / base - 1, None, pair.min_effect, message, "suspect"))
        elif pair.is_lone and (reach := reaches[pair.crowd]) is not None:
            found = paired.lone(*pair.figures, reach)
            verdict = paired.decide(found, pair.min_effect, pair.head.better)
            rulings.append(Ruling(verdict, pair.figures[0], found.change, found.interval, pair.min_effect))
        elif pair.shows_no_noise and scatters[pair.crowd] is None:
            rulings.append(_among_few(pair, crowds[pair.crowd], alpha))
        else:
            rulings.append(_ruling(pair, alpha, scatters.get(pair.crowd)))
    return rulings


def _reaches_of_lone_pairs(pairs: Sequence[Pair]) -> dict[tuple[str, str, str], float | None]:
    crowds: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for pair in pairs:
        if pair.is_lone:
            crowds[pair.crowd].append(math.log(pair.figures[1] / pair.figures[0]))
    return {crowd: paired.reach_in_a_crowd(log_ratios) for crowd, log_ratios in crowds.items()}


def _alphas(pairs: Sequence[Pair]) -> list[float]:
    """Each row's own alpha or else an equal share, scaled down if need be to add up to the report's."""
    can_alarm = list(map(_can_raise_a_false_alarm, pairs))
    share = REPORT_ALPHA / max(sum(can_alarm), 1)
    alphas = [_stated_alpha(pair.head) or share for pair in pairs]
    total = math.fsum(compress(alphas, can_alarm))
    if total > REPORT_ALPHA * (1 + 1e-9):
        return [alpha * REPORT_ALPHA / total for alpha in alphas]
    return alphas


def _stated_alpha(metric: Metric) -> float | None:
    if metric.risk and 1e-12 < metric.risk < 1:
        return metric.risk
    return None


def _can_raise_a_false_alarm(pair: Pair) -> bool:
    rule = pair.rule
    if rule == "paired":
        return pair.count > 1
    return rule in ("history", "test", "threshold")


def _ruling(pair: Pair, alpha: float, scatter: unpaired.Scatter | None) -> Ruling:
    base, head = pair.figures
    rule = pair.rule
    if rule == "exact" or (rule in ("test", "threshold") and pair.base.samples == pair.head.samples):
        return _by_threshold(pair)
    if min(*pair.base.samples, *pair.head.samples) <= 0:
        return _without_ratios(pair)
    if rule == "short-history":
        return _short_history(pair)

    if rule == "paired":
        found = paired.estimate(pair.base.samples[: pair.count], pair.head.samples[: pair.count], alpha)
    elif rule == "history":
        base, found = series.predict(pair.base.samples, head, INTERVAL_ALPHA)
        found = _doubted_unless(series.predict(pair.base.samples, head, alpha)[1], found)
    else:
        shown = unpaired.reach(pair.base, pair.head, scatter, INTERVAL_ALPHA)
        if shown == 0:
            return _by_threshold(pair)
        proof = unpaired.reach(pair.base, pair.head, scatter, alpha)
        log_ratio = math.log(head / base)
        found = _doubted_unless(unpaired.around(log_ratio, proof), unpaired.around(log_ratio, shown))

    verdict = paired.decide(found, pair.min_effect, pair.head.better)
    message = None
    if found.interval is None:
        message = "one sample a side cannot show a change"
    elif verdict == "inconclusive" and found.doubted and not _holds_zero(found):
        message = "a report of this many rows could show that by chance"
    ruling = Ruling(verdict, base, found.change, found.interval, pair.min_effect, message)
    return _with_doubt(ruling, pair) if verdict == "inconclusive" and rule == "paired" else ruling


def _with_doubt(ruling: Ruling, pair: Pair) -> Ruling:
    """Only a run that pairs the sides can measure a doubt away, so only its doubts count against it."""
    if ruling.change is None or ruling.interval is None:
        return ruling
    doubt = paired.doubt(ruling.change, ruling.interval, pair.min_effect, pair.head.better)
    measured = f"{ruling.interval[0]:+,.1%} to {ruling.interval[1]:+,.1%} after {pair.count} pairs"
    if doubt == "suspect":
        return replace(ruling, doubt=doubt, message=f"it measures {measured}, and is not yet confirmed")
    if doubt and family(pair.metric, None) in TIMINGS:
        return replace(ruling, doubt=doubt, message=f"it measures {measured}, so a large slowdown could hide")
    return ruling


def _doubted_unless(proof: Estimate, shown: Estimate) -> Estimate:
    """A row shows its own 99% interval. To alarm, it must also clear the wider one of its share of the alpha."""
    return replace(shown, doubted=_holds_zero(proof))


def _holds_zero(found: Estimate) -> bool:
    return found.interval is None or found.interval[0] <= 0 <= found.interval[1]


def _by_threshold(pair: Pair) -> Ruling:
    base, head = pair.figures
    change = (head - base) / abs(base) if base else None
    # The factor keeps rounding from hiding a change of just the threshold.
    if head == base or (change is not None and abs(change) < pair.min_effect * (1 - 1e-9)):
        return Ruling("unchanged", base, change or 0.0, min_effect=pair.min_effect)
    worse = (head > base) == (pair.head.better == "lower")
    return Ruling("regressed" if worse else "improved", base, change, min_effect=pair.min_effect)


def _among_few(pair: Pair, crowd: list[float], alpha: float) -> Ruling:
    ruling, (base, head) = _by_threshold(pair), pair.figures
    if ruling.verdict == "unchanged":
        return ruling
    own, others = math.log(head / base), list(crowd)
    others.remove(own)
    is_a_count = base.is_integer() and head.is_integer() and not is_clocked(pair.head.unit)
    if abs(own) > unpaired.reach_among_few(others, not is_a_count, alpha):
        return ruling
    message = "two runs can differ by this much. Give repetitions or a range, or set --min-effect"
    return replace(ruling, verdict="inconclusive", message=message)


def _without_ratios(pair: Pair) -> Ruling:
    """With a figure at or below zero, a change counts only if the sides' samples do not overlap."""
    ruling = _by_threshold(pair)
    base, head = pair.base.samples, pair.head.samples
    lone_pair = pair.head.kind == "paired" and pair.count == 1
    if ruling.verdict != "unchanged" and (lone_pair or (min(head) <= max(base) and min(base) <= max(head))):
        return Ruling("inconclusive", ruling.base, ruling.change, message="the samples do not tell the sides apart")
    return ruling


def _short_history(pair: Pair) -> Ruling:
    base, head = pair.figures
    threshold = max(series.SHORT_THRESHOLD, pair.min_effect)
    # Head must be that far from every one of the runs.
    low, high = head / max(pair.base.samples) / (1 + threshold), head / min(pair.base.samples) * (1 + threshold)
    verdict = paired.decide(Estimate(head / base - 1, (low - 1, high - 1)), 0, pair.head.better)
    message = f"history has only {len(pair.base.samples)} of the {series.ENOUGH_RUNS} runs that show its noise"
    return Ruling(verdict, base, head / base - 1, None, threshold, message)
