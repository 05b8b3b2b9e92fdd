from abreast.compare.attempts import combined
from abreast.compare.judge import judge
from tests.compare.builders import results, timed


def with_samples(base, head):
    found = timed("bert", 10, 10)
    for outcome, samples in ((found.base, base), (found.head, head)):
        outcome.metrics["latency"].samples[:] = samples
    return results(found)


def verdict(file):
    return next(row.verdict for row in judge([file]).rows if row.metric == "latency")


def test_attempts_that_decide_nothing_alone_can_decide_together():
    noisy = with_samples([10] * 6, [9.85, 10.15] * 3)
    assert verdict(noisy) == "inconclusive"
    assert verdict(combined(noisy, [noisy] * 5).results) == "unchanged"


def test_many_clean_pairs_do_not_outweigh_an_attempt_that_regressed():
    slower, clean = with_samples([10] * 6, [11] * 6), with_samples([10] * 96, [10] * 96)
    for first, second in ((slower, clean), (clean, slower)):
        found = combined(first, [second])
        assert (verdict(found.results), found.unconfirmed) == ("regressed", ["bert/default/cpu"])
