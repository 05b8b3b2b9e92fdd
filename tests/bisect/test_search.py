import random
from functools import cache

import pytest

from abreast.bisect.search import Gap, Search, Untestable


def blamed(steps, length=32, broken=(), noise=0.0, seed=0, lies=None):
    """Search a line whose commits add `steps` to the time. Returns the ranges blamed, and how many runs it took."""
    chance = random.Random(seed)

    @cache
    def compare(before, after, attempt):
        assert before < after and before not in broken
        if after in broken:
            return Untestable("it does not build")
        size = sum(step for at, step in steps.items() if before < at <= after) + chance.gauss(0, noise)
        size = (lies or {}).get((before, after, attempt), size)
        return Gap("worse" if size >= 0.02 else "unsure" if size > 0.015 else "same", size, 0.02, "")

    culprits = Search(compare).culprits(0, length, compare(0, length, 0))
    return [(one.before, one.after, one.why_wide) for one in culprits], compare.cache_info().misses


@pytest.mark.parametrize("at", [1, 2, 16, 17, 31, 32])
def test_one_culprit_among_32_takes_at_most_seven_runs(at):
    culprits, runs = blamed({at: 0.05})
    assert culprits == [(at - 1, at, None)] and runs <= 7


def test_every_pair_of_culprits_is_found_even_neighbours_and_a_small_one_beside_a_large():
    for first in range(1, 12):
        for second in range(first + 1, 13):
            for sizes in ((0.05, 0.05), (0.03, 0.5), (0.5, 0.03)):
                culprits, _ = blamed(dict(zip((first, second), sizes, strict=True)), length=12)
                assert [after for _, after, _ in culprits] == [first, second]


def test_commits_that_do_not_build_are_stepped_over():
    assert blamed({20: 0.05}, broken={15, 16, 17, 24})[0] == [(19, 20, None)]


def test_a_culprit_among_commits_that_do_not_build_is_given_as_a_range():
    assert blamed({20: 0.05}, broken={19, 20, 21})[0] == [(18, 22, "untestable")]


def test_a_wrong_turn_is_undone_and_blames_no_innocent_commit():
    assert blamed({5: 0.05}, lies={(0, 16, 0): 0.0})[0] == [(4, 5, None)]
    assert blamed({25: 0.05}, lies={(0, 16, 0): 0.05})[0] == [(24, 25, None)]


def test_an_unsure_confirmation_is_measured_again():
    assert blamed({1: 0.05}, length=2, lies={(0, 1, 0): 0.018})[0] == [(0, 1, None)]


def test_a_gradual_slowdown_blames_no_single_commit():
    culprits, _ = blamed(dict.fromkeys(range(1, 33), 0.001))
    assert [why for _, _, why in culprits] == ["gradual"]


def test_noisy_estimates_still_lead_to_the_culprit():
    assert all(blamed({at: 0.05}, noise=0.005, seed=at)[0] == [(at - 1, at, None)] for at in range(1, 33))
