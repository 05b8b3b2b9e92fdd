import pytest

from abreast.compare.stats.paired import INTERIM_ANALYSES
from abreast.schema.results import Batches
from abreast.timing.schedule import Rounds, against_noise, is_settled, is_spent, rounds, slot_of


@pytest.mark.parametrize(
    ("call_ns", "expected"),
    [(20e3, Rounds(100, 20)), (5e6, Rounds(1, 20)), (0.2e9, Rounds(1, 6)), (30e9, Rounds(1, 2))],
)
def test_batches_fit_the_model(call_ns, expected):
    assert rounds(call_ns, setup_ns=20e6, budget=20) == expected


def test_noisy_calls_get_longer_processes_as_far_as_the_budget_allows():
    steady, noisy = (
        Batches(calls=[1] * 20, wall=[4_000_000 + step * (at % 2) for at in range(20)], queued=[0] * 20)
        for step in (0, 400_000)
    )
    assert against_noise([], 0.02) == against_noise([steady], 0.02) == 0
    # A step of 0.4 ms in 4.2 is a scatter of 6.7% on each side, and 63 calls bring that to 1.2% for both.
    assert against_noise([noisy], 0.02) == pytest.approx(63 * 4.2e6, rel=0.01)
    batches = [rounds(4e6, 20e6, 20, against_noise([noisy], least)).batches for least in (0.1, 0.02, 0)]
    assert batches == [20, 68, 80]


def test_a_process_that_was_slow_to_start_is_timed_for_longer():
    assert rounds(1e6, setup_ns=1e9, budget=20) == Rounds(2, 250)


@pytest.mark.parametrize(
    ("megabytes", "budget", "parents", "kept"),
    [
        (35, 20, 128, 24),
        (35, 5, 128, 24),
        (35, 0.1, 1, 1),
        (35, 3, 3, 3),
        (150, 20, 128, 12),
        (150, 4, 1, 1),
    ],
)
def test_each_pair_has_its_own_parent_where_the_budget_can_start_them(megabytes, budget, parents, kept):
    found = {slot_of(pair, megabytes, budget) for pair in range(128)}
    assert (len(found), sum(slot.kept for slot in found)) == (parents, kept)


def test_even_a_clear_answer_stops_measuring_only_at_a_look():
    clear = [count for count in range(2, 130) if is_settled([1.0] * count, [2.0] * count, 1e-4, 0.02)]
    assert clear == list(INTERIM_ANALYSES)


def test_a_spent_budget_stops_at_an_even_count_of_at_least_six():
    assert [pairs for pairs in range(11) if is_spent(pairs, seconds_left=0)] == [6, 8, 10]
    assert [pairs for pairs in range(129) if is_spent(pairs, seconds_left=5)] == [128]
