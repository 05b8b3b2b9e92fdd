import math

import numpy as np
import pytest
from scipy import stats

from abreast.compare.stats import paired
from abreast.timing.stopping import Series, is_settled


def pairs(change, scatter, count, seed=0):
    return [1.0] * count, list((1 + change) * np.exp(np.random.default_rng(seed).normal(0, scatter, count)))


def measure(change, scatter, risk, min_effect, seed):
    """As a run does it, with every chance to stop early."""
    base, head = pairs(change, scatter, paired.INTERIM_ANALYSES[-1], seed)
    count = next(
        (n for n in paired.INTERIM_ANALYSES if is_settled([Series(base[:n], head[:n], risk, min_effect)])),
        paired.INTERIM_ANALYSES[-1],
    )
    return paired.estimate(base[:count], head[:count], risk)


def test_the_interval_is_students_at_a_sixth_of_its_risk():
    base, head = pairs(0.05, 0.02, 12)
    low, high = stats.ttest_1samp(np.log(head), 0).confidence_interval(1 - 0.01 / 6)
    expected = (math.expm1(low - 0.002), math.expm1(high + 0.002))
    assert paired.estimate(base, head, 1e-4).interval == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "scatter", "verdict"),
    [
        (0.10, 0.01, "regressed"),
        (-0.10, 0.01, "improved"),
        (0.0, 0.005, "unchanged"),
        (0.01, 0.001, "unchanged"),  # Real, and too small to matter.
        (0.12, 0.15, "inconclusive"),
        (0.0, 0.15, "inconclusive"),
    ],
)
def test_verdicts(change, scatter, verdict):
    assert paired.decide(paired.estimate(*pairs(change, scatter, 16), 1e-4), 0.02) == verdict


def test_more_of_a_rate_is_an_improvement():
    assert paired.decide(paired.estimate(*pairs(0.1, 0.01, 16), 1e-4), 0.02, "higher") == "improved"


def test_what_would_alarm_alone_does_not_among_a_thousand_rows():
    samples = [1.0] * 12, [1.02, 1.06] * 6  # t is about 6.5.
    assert [paired.decide(paired.estimate(*samples, risk), 0.02) for risk in (1e-2, 1e-5)] == [
        "regressed",
        "inconclusive",
    ]


def test_one_pair_proves_nothing():
    assert paired.decide(paired.estimate([1.0], [9.0], 0.01), 0.02) == "inconclusive"


def test_stopping_early_keeps_false_alarms_within_the_risk():
    alarms = sum(paired.decide(measure(0, 0.3, 0.01, 0, seed), 0) != "inconclusive" for seed in range(3000))
    assert 0 < alarms <= 30


@pytest.mark.parametrize(("change", "scatter"), [(0.03, 0.03), (0.02, 0.02), (0.01, 0.08)])
def test_intervals_hold_the_truth_wherever_measuring_stopped(change, scatter):
    """The last two are the worst of a grid: a change at the minimum effect, and noise that lasts every analysis."""
    intervals = [measure(change, scatter, 1e-2, 0.02, seed).interval for seed in range(1000)]
    assert sum(low < change < high for low, high in intervals) >= 990


def test_a_findable_change_is_found_about_nine_times_in_ten():
    change = paired.findable(0.02, 32, 1e-4)
    found = sum(not paired.estimate(*pairs(change, 0.02, 32, seed), 1e-4).doubted for seed in range(1000))
    assert 830 < found < 950


_QUIET = [0.2, 0.4, 1.3, -0.3, 0.7, 0.8, -0.4, -1.3, 0.5, -0.2, 0.1]


def _verdict_of(percents):
    found = paired.estimate([100.0] * len(percents), [100 + percent for percent in percents], 1e-4)
    return paired.decide(found, 0.02)


@pytest.mark.parametrize("luck", [37, -12])
def test_one_unlucky_process_hides_neither_an_unchanged_model_nor_a_slowdown(luck):
    assert _verdict_of([*_QUIET, luck]) == "unchanged"
    assert _verdict_of([percent + 5 for percent in (*_QUIET, luck)]) == "regressed"


def test_a_process_that_is_slower_than_luck_makes_it_is_never_left_out():
    assert _verdict_of([*_QUIET, 80]) == "inconclusive"


def test_a_model_that_is_slow_in_one_process_of_six_regresses_in_the_end():
    pairs = [*_QUIET[:5], 40]
    assert [_verdict_of(pairs * times) for times in (2, 4, 42)] == ["inconclusive", "inconclusive", "regressed"]
