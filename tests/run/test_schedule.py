import pytest

from abreast.compare.paired import LOOKS
from abreast.run.schedule import Rounds, is_settled, is_spent, parent_of, rounds


@pytest.mark.parametrize(
    ("call_ns", "expected"),
    [(20e3, Rounds(100, 20)), (5e6, Rounds(1, 20)), (0.2e9, Rounds(1, 6)), (30e9, Rounds(1, 2))],
)
def test_batches_fit_the_model(call_ns, expected):
    assert rounds(call_ns, setup_ns=20e6, budget=20) == expected


def test_a_process_that_was_slow_to_start_is_timed_for_longer():
    assert rounds(1e6, setup_ns=1e9, budget=20) == Rounds(2, 250)


@pytest.mark.parametrize(
    ("engine", "budget", "parents", "kept"),
    [
        ("iree", 20, 128, 24),
        ("onnxruntime", 5, 128, 24),
        ("iree", 0.1, 1, 1),
        ("torch", 20, 3, 3),
        ("torch", 600, 3, 3),
    ],
)
def test_each_pair_has_its_own_parent_where_the_budget_can_start_them(engine, budget, parents, kept):
    found = {parent_of(pair, engine, budget) for pair in range(128)}
    assert (len(found), sum(one.kept for one in found)) == (parents, kept)


def test_even_a_clear_answer_stops_measuring_only_at_a_look():
    clear = [count for count in range(2, 130) if is_settled([1.0] * count, [2.0] * count, 1e-4, 0.02)]
    assert clear == list(LOOKS)


def test_a_spent_budget_stops_at_an_even_count_of_at_least_six():
    assert [pairs for pairs in range(11) if is_spent(pairs, seconds_left=0)] == [6, 8, 10]
    assert [pairs for pairs in range(129) if is_spent(pairs, seconds_left=5)] == [128]
