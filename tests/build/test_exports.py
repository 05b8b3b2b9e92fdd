"""The same model exports to the same bytes from any checkout. Else a changed tree would always compile and be timed."""

import shutil

import pytest

from abreast import shipped
from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from tests.support import write

pytestmark = [pytest.mark.engines, pytest.mark.slow]

TRICKY = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = torch.nn.ModuleDict({name: torch.nn.Linear(64, 64) for name in {"a", "b", "c", "d"}})
        self.register_buffer("offset", torch.arange(64.0), persistent=False)

    def forward(self, x):
        assert x.shape[-1] == 64, __file__
        for part in self.parts.values():
            x = part(x) + self.offset
        return {"sum": x.sum(), "sorted": x.sort().values}
"""


@pytest.mark.parametrize("engine", ["iree", "onnxruntime"])
def test_every_kind_of_export_is_the_same_in_another_checkout(tmp_path, engine):
    sides = {}
    for name, folder in (("base", "one place"), ("head", "another/deeper")):
        files = {
            "abreast.toml": f'suites = ["models"]\n[targets.t]\nengine = "{engine}"\nbudget = 0.01\n',
            "models/tricky/model.toml": 'torch = "model.py:Net"\ninputs = ["2x64xf32"]\ncheck = "runs"',
            "models/tricky/model.py": TRICKY,
            "README.md": name,  # The trees differ, so each side exports for itself.
        }
        root = write(tmp_path / folder, files)
        shutil.copytree(shipped.folder("suites") / "smoke", root / "models", dirs_exist_ok=True)
        sides[name] = Checkout(root)

    report = judge([run_target(RunRequest("t", out=tmp_path / "results.json", **sides))])

    verdicts = {row.model: row.verdict for row in report.rows if row.metric == "latency"}
    assert verdicts.keys() >= {"convnet", "lstm", "transformer", "mlp-onnx", "tricky"}
    assert set(verdicts.values()) == {"identical"}, verdicts
