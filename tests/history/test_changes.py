import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.history.changes import trend_of


def noisy(levels, noise=0.01, seed=0):
    levels = np.asarray(levels, dtype=float)
    return levels * np.exp(np.random.default_rng(seed).normal(0, noise, len(levels)))


def found(values, min_effect=0.02, exact=False):
    return [(change.kind, change.end) for change in trend_of(np.asarray(values, float), min_effect, exact).changes]


def test_a_step_is_placed_and_sized_and_the_noise_is_known():
    trend = trend_of(noisy([100] * 80 + [105] * 120), 0.02)
    (step,) = trend.changes
    assert (step.kind, step.start, step.end) == ("step", 79, 80)
    assert step.size == pytest.approx(0.05, abs=0.005)
    assert trend.noise == pytest.approx(0.01, rel=0.2)


def test_steps_in_one_direction_stay_apart():
    assert found(noisy([100] * 50 + [106] * 50 + [112] * 50)) == [("step", 50), ("step", 100)]


def test_a_regression_that_was_soon_reverted_is_found_in_a_long_series():
    assert found(noisy([100] * 1000 + [110] * 6 + [100] * 1000)) == [("step", 1000), ("step", 1006)]


def test_slow_drift_that_no_commit_shows_is_one_finding():
    (drift,) = trend_of(noisy([100] * 60 + [*np.linspace(100, 108, 100)] + [108] * 40), 0.02).changes
    assert drift.kind == "drift" and abs(drift.start - 60) < 20 and abs(drift.end - 160) < 20
    assert drift.size == pytest.approx(0.08, abs=0.01)


def test_a_step_under_the_minimum_effect_is_no_change():
    assert found(noisy([100] * 100 + [101] * 100, noise=0.001)) == []


def test_a_few_slow_runs_are_no_change_even_at_the_end():
    values = noisy([100] * 200)
    values[[20, 90, 91, 92, 198, 199]] *= 1.5
    assert found(values) == []


def test_flat_series_show_no_change_even_on_a_machine_that_wanders():
    chance = np.random.default_rng(3)
    for carried in (0, 0.6):
        noise = chance.normal(0, 0.02, (50, 200))
        for point in range(1, 200):
            noise[:, point] += carried * noise[:, point - 1]
        assert [change for series in noise for change in found(np.exp(series))] == []


def test_a_coarse_timer_is_not_taken_for_steps():
    assert found(np.random.default_rng(4).choice([10, 11], 200, p=[0.8, 0.2])) == []


def test_an_exact_metric_needs_one_run_and_small_rises_add_up_to_a_drift():
    assert found([83, 83, 84], min_effect=0, exact=True) == [("step", 2)]
    assert found([100, 102, 102, 104, 106, 109, 109], min_effect=0.05, exact=True) == [("drift", 5)]
    assert found([100, 102, 100, 102, 100], min_effect=0.05, exact=True) == []


def test_a_rise_from_zero_has_no_percentage():
    for exact in (True, False):
        (step,) = trend_of(np.array([0.0] * 20 + [5.0] * 20), 0.02, exact).changes
        assert (step.end, step.size) == (20, None)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from([0, -3, 1e-9, 1, 1.03, 2, 1e12]), st.integers(1, 14)), min_size=1, max_size=6)
)
def test_any_series_gives_changes_in_order_and_within_it(stretches):
    values = np.array([value for value, length in stretches for _ in range(length)], dtype=float)
    for series in (values, noisy(values)):
        changes = trend_of(series, 0.02).changes
        assert all(0 <= change.start < change.end < len(values) for change in changes)
        assert [change.end for change in changes] == sorted(change.end for change in changes)
