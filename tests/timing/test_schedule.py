import pytest

from abreast.schema.results import Batches
from abreast.timing.instances import as_batches
from abreast.timing.schedule import Rounds, against_noise, needs_long_processes, rounds, slot_of
from abreast.worker.stopwatch import Timed


@pytest.mark.parametrize(
    ("call_ns", "expected"),
    [(20e3, Rounds(100, 20)), (5e6, Rounds(1, 26)), (0.2e9, Rounds(1, 2)), (30e9, Rounds(1, 2))],
)
def test_batches_fit_the_model(call_ns, expected):
    assert rounds(call_ns, setup_ns=20e6, budget=20) == expected


def process(*milliseconds):
    return Batches(
        calls=[1] * len(milliseconds), wall=[round(each * 1e6) for each in milliseconds], queued=[0] * len(milliseconds)
    )


def test_noisy_calls_get_longer_processes_as_far_as_the_budget_allows():
    steady, noisy = process(*[4] * 20), process(*[4, 4.8] * 10)
    assert (against_noise([], 0.02), against_noise([(noisy, noisy)], 0.02)) == (None, 0)
    # The ratio scatters by 9.4%, and 72 calls bring that to 1.1%.
    assert against_noise([(steady, noisy)], 0.02) == pytest.approx(72 * 4.4e6, rel=0.01)
    batches = [rounds(4e6, 400e6, 20, against_noise([(steady, noisy)], least)).batches for least in (0.1, 0.02, 0)]
    assert batches == [26, 64, 180]  # The least, the geometric mean of 200 and 318 ms, and 1/28 of the budget.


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
    found = {slot_of(pair, megabytes, budget, 0.01) for pair in range(128)}
    assert (len(found), sum(slot.kept for slot in found)) == (parents, kept)


def test_servers_that_are_slow_to_start_take_turns_unless_the_minimum_effect_is_small():
    assert [len({slot_of(pair, 150, 20, least) for pair in range(128)}) for least in (0.02, 0.01)] == [6, 128]


@pytest.mark.parametrize(("call_ns", "batches"), [(0.1e9, 26), (0.99e9, 26), (1.1e9, 2)])
def test_a_long_process_makes_25_calls_whatever_the_budget(call_ns, batches):
    assert rounds(call_ns, setup_ns=20e6, budget=0.01, long=True) == Rounds(1, batches)


def test_processes_stay_long_while_one_side_keeps_having_a_slow_call():
    steady, spiky = process(*[100] * 25, 101), process(*[100] * 25, 700)
    assert needs_long_processes([], 0.02)
    assert not needs_long_processes([(steady, steady)], 0.02)
    assert needs_long_processes([(steady, spiky)], 0.02)
    assert not needs_long_processes([(steady, spiky), (steady, steady)], 0.02)


def test_a_slow_spell_of_the_machine_is_no_slow_call():
    steady, spell, spiky = process(*[100] * 26), process(*[100] * 22, *[200] * 4), process(*[100] * 25, 700)
    pairs = [(spell, spell), (steady, spell), (spiky, spiky), (spiky,)]
    assert [needs_long_processes([pair], 0.02) for pair in pairs] == [False, True, True, True]


def test_a_threads_wait_is_taken_off_only_where_it_is_beyond_the_usual():
    timed = [Timed(100, 0, 10), Timed(100, 0, 10), Timed(130, 0, 40), Timed(120, 20, 10), Timed(100, 0, 10)]
    assert as_batches([1] * 5, timed).queued == [0, 0, 30, 20, 0]
