"""An inconclusive row passes only if its doubt is small."""

import math

import pytest

from abreast.compare.judge import judge
from abreast.schema.plan import Plan
from abreast.schema.results import Metric
from tests.compare.builders import benchmark, passed, results, row


def side(samples, name="latency", unit="ms"):
    return passed({name: Metric(unit=unit, samples=samples, kind="paired", risk=1e-5)})


def report(change, scatter, **plan):
    head = [100 * (1 + change) * math.exp(error) for error in [scatter, -scatter] * 3]
    return judge([results(benchmark("m", side([100] * 6), side(head)))], Plan(**plan))


def test_a_suspect_fails_the_gate_with_its_size_until_it_is_accepted():
    found = report(0.3, 0.06)
    assert (row(found, "m").verdict, found.passed) == ("inconclusive", False)
    assert "(latency +30.0%): it measures +10.0% to +53.6% after 6 pairs" in found.reasons[0].text
    assert report(0.3, 0.06, accepted=["m"]).passed


def test_a_row_that_cannot_rule_out_a_quarter_is_unproven():
    found = report(0, 0.15)
    assert [(owed.status, owed.causes) for owed in found.ledger if owed.blocks] == [("unproven", ["missing"])]
    assert "a large slowdown could hide" in found.reasons[0].text


@pytest.mark.parametrize(("change", "scatter"), [(0.03, 0.03), (-0.23, 0.06), (0.015, 0.003)])
def test_a_smaller_doubt_passes(change, scatter):
    found = report(change, scatter)
    assert (row(found, "m").verdict, found.passed) == ("inconclusive", True)


@pytest.mark.parametrize(("rows", "verdict"), [(11, "inconclusive"), (12, "unchanged")])
def test_many_lone_compiles_tell_each_other_their_noise(rows, verdict):
    def compiled(seconds):
        return side([seconds], "compile-time", "s")

    found = judge([results(*(benchmark(f"m{at}", compiled(15), compiled(15 + at % 3 - 1)) for at in range(rows)))])
    assert row(found, "m1", "compile-time").verdict == verdict


@pytest.mark.parametrize(("base", "head", "passes"), [(15, 340, False), (40, 200, False), (100, 190, True)])
def test_a_compile_that_is_too_long_to_repeat_is_a_suspect_if_it_has_tripled(base, head, passes):
    sides = (side([seconds], "compile-time", "s") for seconds in (base, head))
    assert judge([results(benchmark("m", *sides))]).passed == passes
