"""Compile time alerts only on fresh pairs."""

import pytest

from tests.support import DOUBLE, LEND_ENGINES, RIGHT, config, heads, model, run, verdicts

pytestmark = [pytest.mark.engines, pytest.mark.slow]

# With this in its environment, a worker is told that each real compile took so many seconds.
FIXED_USAGE = """
import os, types
real_wait4 = os.wait4
os.wait4 = lambda *args: (*real_wait4(*args)[:2], types.SimpleNamespace(ru_utime={seconds}, ru_stime=0))
"""
SETUP = f"""
{LEND_ENGINES}
cp fixed_usage.py "$VIRTUAL_ENV"/lib/*/site-packages/
echo 'import fixed_usage' > $(echo "$VIRTUAL_ENV"/lib/*/site-packages)/fixed_usage.pth
"""


def side(seconds, budget):
    files = config("iree", top='setup = ". ./setup.sh"', budget=budget) | model("m", RIGHT, model_mlir=DOUBLE)
    return files | {"setup.sh": SETUP, "fixed_usage.py": FIXED_USAGE.format(seconds=seconds)}


@pytest.mark.parametrize(
    ("seconds", "budget", "pairs", "verdict"),
    [(30, 20, 6, "regressed"), (30, 5, 6, "regressed"), (15, 20, 6, "unchanged"), (30, 1, 1, "inconclusive")],
)
def test_another_compiler_gets_a_verdict_if_the_budget_allows_fresh_pairs(tmp_path, seconds, budget, pairs, verdict):
    results = run(tmp_path, side(seconds, budget), side(15.5, budget), mode="compile")
    assert heads(results)["m"].metrics["compile-time"].samples == [seconds] * pairs
    assert verdicts(results, "compile-time") == {"m": verdict}
