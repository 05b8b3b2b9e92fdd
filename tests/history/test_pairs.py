import numpy as np
import pytest

from abreast.git import Repository
from abreast.history.reader import Reader
from tests.history.making import abreast_of, extend, run


@pytest.fixture
def changes(repo, store):
    """The changes found where the code costs `code` at each commit, on a machine whose speed is `machine`."""

    def find(code, machine, base_of=lambda at: at - 1, stored=lambda at: True):
        line, chance = extend(repo.root, len(code)), np.random.default_rng(0)

        def one(at):
            before, after = (code[side] * machine[at] * chance.normal(1, 0.005, 8) for side in (base_of(at) or 0, at))
            if at and base_of(at) is not None:
                return abreast_of(line[at], line[base_of(at)], before, after)
            return run(line[at], {"a": float(after.mean())})

        store.add([one(at) for at in range(len(code)) if stored(at)])
        (series,) = Reader(store, Repository(repo.root), {}).history().series
        return [(one.kind, series.positions[one.end], round(one.size, 2), one.certain) for one in series.trend.changes]

    return find


def test_a_step_far_below_the_machines_noise_is_placed_exactly(changes):
    machine = np.random.default_rng(1).lognormal(0, 0.15, 60)
    assert changes([100] * 30 + [105] * 30, machine) == [("step", 30, 0.05, True)]


def test_a_step_counts_from_its_own_run_on(changes):
    assert changes([100, 100, 110], [1, 1, 1]) == [("step", 2, 0.1, True)]


def test_a_machine_that_got_slower_is_not_blamed_on_a_commit(changes):
    assert changes([100] * 60, [1] * 30 + [1.3] * 30) == []


def test_a_step_at_a_commit_that_no_pair_covers_is_still_found_in_the_figures(changes):
    found = changes([100] * 30 + [110] * 30, [1] * 60, stored=lambda at: at != 30)
    assert found == [("step", 31, 0.1, False)]


def test_a_base_from_before_the_last_run_does_not_repeat_its_step(changes):
    found = changes([100] * 30 + [110] * 30, [1] * 60, base_of=lambda at: 29 if at == 31 else at - 1)
    assert found == [("step", 30, 0.1, True)]


def test_drift_that_the_pairs_add_up_to_is_the_codes_and_other_drift_is_the_machines(changes):
    ramp = np.array([1.0] * 20 + [*np.linspace(1, 1.12, 40)] + [1.12] * 20)
    found = changes([*ramp, *[1.12] * 80], [*[1] * 80, *ramp**-1])
    assert [(kind, size) for kind, _, size, _ in found] == [("drift", pytest.approx(0.12, abs=0.015))]
