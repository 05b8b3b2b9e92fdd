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


@pytest.mark.parametrize(("budget", "pairs", "verdict"), [(60, 6, "regressed"), (0.1, 1, "inconclusive")])
def test_a_slower_compiler_alerts_only_if_the_budget_allows_fresh_pairs(tmp_path, budget, pairs, verdict):
    results = run(tmp_path, side(1.5, budget), side(0.2, budget), mode="compile")
    assert heads(results)["m"].metrics["compile-time"].samples == [1.5] * pairs
    assert verdicts(results, "compile-time") == {"m": verdict}
