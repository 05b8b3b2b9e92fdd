import math
from itertools import cycle, islice

import pytest

from abreast.compare.stats.paired import INTERIM_ANALYSES
from abreast.timing.allocation import could_hide
from abreast.timing.stopping import Allowance, Series, automatic_budget, is_settled


def series(change, scatter, pairs, alpha=1e-5, **rest):
    head = [(1 + change) * math.exp(error) for error in islice(cycle([scatter, -scatter]), pairs)]
    return Series([1.0] * pairs, head, alpha, 0.02, **rest)


def measured(change, scatter, budget, automatic=False, **rest):
    """A pair takes a second."""
    allowance, pairs = Allowance(automatic), 6
    while not is_settled([found := series(change, scatter, pairs, **rest)]):
        if not allowance.goes_on(pairs, [found], pairs, budget):
            break
        pairs += 1
    return pairs, found.verdict, found.doubt


def test_even_a_clear_answer_stops_measuring_only_at_an_interim_analysis():
    assert [pairs for pairs in range(2, 300) if is_settled([series(1, 0, pairs)])] == list(INTERIM_ANALYSES)


def test_a_small_doubt_stops_at_the_budget_on_an_even_count_of_at_least_six():
    assert [measured(0, 0.03, budget) for budget in (0.01, 9)] == [(pairs, "inconclusive", None) for pairs in (6, 10)]


@pytest.mark.parametrize(("change", "better"), [(0.3, "lower"), (-0.23, "higher")])
def test_a_suspect_is_measured_past_its_budget_until_it_is_confirmed(change, better):
    pairs, verdict, _ = measured(change, 0.06, 0.01, better=better)
    assert (verdict, pairs in INTERIM_ANALYSES[1:]) == ("regressed", True)


def test_a_likely_speed_up_is_no_suspect():
    assert measured(-0.23, 0.06, 0.01) == (6, "inconclusive", None)


def test_a_row_is_measured_until_it_rules_out_a_quarter_and_no_further_than_the_cap():
    assert measured(0, 0.15, 0.01) == (10, "inconclusive", None)
    assert measured(0, 1.0, 0.01) == (64, "inconclusive", "unbounded")
    assert measured(0, 2.0, 100) == (256, "inconclusive", "unbounded")


def test_memory_holds_up_the_measuring_only_if_it_is_a_suspect():
    latency = series(0, 0, 6)
    assert is_settled([latency, series(0, 0.3, 6, is_timing=False)])
    assert not is_settled([latency, series(0.3, 0.06, 6, is_timing=False)])


def test_the_automatic_budget_stretches_only_where_a_verdict_is_in_reach():
    assert measured(0, 0.02, 12, automatic=True) == (20, "unchanged", None)
    assert measured(0, 0.02, 12) == measured(0, 0.08, 12, automatic=True) == (12, "inconclusive", None)
    assert [automatic_budget(seconds) for seconds in (1, 50, 1000)] == [20, 50, 120]


def test_a_kept_heap_is_doubted_only_where_its_page_faults_could_change_the_verdict():
    assert could_hide(1000, 6000, "unchanged", 100, 0.02) and could_hide(1000, 6000, "improved", 100, 0.02)
    assert not could_hide(1000, 6000, "regressed", 100, 0.02) and not could_hide(1000, 1050, "unchanged", 100, 0.02)


def test_two_counts_of_a_model_that_allocates_much_may_differ_a_little():
    assert not could_hide(75_480, 76_067, "unchanged", 56, 0.02)
    assert could_hide(75_480, 78_000, "unchanged", 56, 0.02)
