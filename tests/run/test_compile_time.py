"""Compile time alerts only on fresh pairs."""

import sysconfig

import pytest

from abreast.compare.stats.paired import LOOKS
from tests.run.checkouts import CONFIG, run, verdicts
from tests.suite.scenes import DOUBLE, RIGHT

pytestmark = pytest.mark.engines

# The side's own compiler spends this much CPU time, and then hands over a module that the real one made.
COMPILER = """#!/usr/bin/env python
import pathlib, shutil, subprocess, sys, time
made, out = pathlib.Path(sys.prefix, "made"), pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
if not made.exists():
    subprocess.run(["{real}", *sys.argv[1:]], check=True)
    shutil.copytree(out.parent, made)
shutil.copytree(made, out.parent, dirs_exist_ok=True)
while time.process_time() < {seconds}:
    pass
"""


def side(seconds, budget):
    setup = f"""
        echo '{sysconfig.get_path("purelib")}' > $(echo "$VIRTUAL_ENV"/lib/*/site-packages)/engines.pth
        install compiler.py "$VIRTUAL_ENV/bin/iree-compile"
    """
    config = CONFIG.replace("torch", "iree").replace("0.1", str(budget))
    return {
        "abreast.toml": f'setup = ". ./setup.sh"\n{config}',
        "setup.sh": setup,
        "compiler.py": COMPILER.format(real=sysconfig.get_path("scripts") + "/iree-compile", seconds=seconds),
        "models/m/model.toml": RIGHT,
        "models/m/model.mlir": DOUBLE,
    }


@pytest.mark.parametrize(("budget", "samples", "verdict"), [(60, LOOKS, "regressed"), (0.1, [1], "inconclusive")])
def test_a_slower_compiler_alerts_only_if_the_budget_allows_fresh_pairs(tmp_path, budget, samples, verdict):
    found, results = run(tmp_path, side(1.5, budget), side(0.2, budget), mode="compile")
    assert len(found["m"].head.metrics["compile-time"].samples) in samples
    assert verdicts(results, "compile-time") == {"m": verdict}
