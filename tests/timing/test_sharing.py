"""Both sides at once on one core, where the machine's speed changes from call to call."""

import time
from statistics import median

import pytest

from abreast.timing.sharing import is_unsteady
from abreast.worker.slices import only_computes
from tests.support import by_name, run, takes, torch_model

UNSTEADY = "self.calls = getattr(self, 'calls', 0) + 1\n" + takes("{} * (1 + self.calls % 2 * {})") + "\nreturn x"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([50, 80], [55, 88], False),
        ([50, 80], [50, 60], True),
        ([50, 80], [50, 50], False),
        ([5, 8], [5, 6], False),
        ([50, 0], [50, 80], False),
    ],
)
def test_only_long_calls_that_scatter_on_both_sides_are_unsteady(first, second, expected):
    assert is_unsteady([each * 1e6 for each in first], [each * 1e6 for each in second], 0.02) == expected


def test_a_call_that_sleeps_or_watches_the_clock_does_not_only_compute():
    assert not only_computes(lambda: time.sleep(0.01))
    assert not only_computes(lambda: [time.perf_counter() for _ in range(1000)])


@pytest.mark.slow
@pytest.mark.engines
def test_unsteady_sides_share_their_core_unless_one_waits_or_has_a_golden(tmp_path):
    base, head = UNSTEADY.format(50, 0.05), UNSTEADY.format(90, 0.2)
    golden = 'inputs = ["4xf32"]\ngolden.latency = 500'
    before = torch_model("shares", base) | torch_model("sleeps", base) | torch_model("golden", base, golden)
    after = torch_model("shares", head) | torch_model("golden", head, golden)
    after |= torch_model("sleeps", f"time.sleep(0.001)\n{head}")
    found = by_name(run(tmp_path, after, before, engine="torch"))
    ways = {name: result.head.facts.get("sides") for name, result in found.items()}
    assert ways == {"shares": "at once on one core", "sleeps": None, "golden": None}
    latency = found["shares"].head.metrics["latency"]
    assert (median(latency.samples), sum(latency.batches[0].calls)) == (99, 26)
