"""Checkouts with tiny PyTorch models, and real runs over them."""

import textwrap

from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from tests.support import write

CONFIG = 'suites = ["models"]\n[targets.cpu]\nengine = "torch"\nbudget = 0.1\n'


def model(name, forward="return x * 2", toml='inputs = ["4xf32"]'):
    body = textwrap.indent(textwrap.dedent(forward).strip(), " " * 8)
    code = f"import os, signal, time, torch\nclass Net(torch.nn.Module):\n    def forward(self, x):\n{body}\n"
    return {f"models/{name}/model.py": code, f"models/{name}/model.toml": f'torch = "model.py:Net"\n{toml}\n'}


def run(home, head, base=None, **request):
    """Results by model, and the results whole."""
    sides = {
        name: Checkout(write(home / name, {"abreast.toml": CONFIG, **files}))
        for name, files in (("head", head), ("base", base))
        if files is not None
    }
    results = run_target(RunRequest("cpu", out=home / "results.json", **sides, **request))
    return {one.model: one for one in results.benchmarks}, results


def verdicts(results, metric):
    return {row.model: row.verdict for row in judge([results]).rows if row.metric == metric}
