import json
import shutil
import tomllib

import pytest

from abreast.engines.torch import listed_ops
from abreast.schema.settings.model import Ops
from tests.support import invoke, write
from tests.tools import ROOT

EXAMPLE = ROOT / "examples" / "kernels"
OPS = Ops(forward=["aten.mm.default", "aten.relu.default"], backward=["aten.mm.default"])


@pytest.mark.slow
@pytest.mark.engines
def test_operators_are_written_into_the_models_file_and_checked_against_it(tmp_path):
    root = shutil.copytree(EXAMPLE, tmp_path / "example")
    printed = invoke("ops", "Mlp", "--write", cwd=root).stdout
    written = json.loads((root / "models/Mlp/Mlp.json").read_text())
    assert written["ops"] == {
        "forward": ["aten.mm.default", "aten.relu.default", "aten.t.default"],
        "backward": ["aten.mm.default", "aten.t.default", "aten.threshold_backward.default"],
    }
    assert "model_tests" in written
    assert printed.startswith("forward:\n  aten.mm.default\n")

    code = root / "models/Mlp/Mlp.py"
    code.write_text(code.read_text().replace("relu", "tanh"))
    assert invoke("ops", "Mlp", "--check", cwd=root / "models", status=1).stdout.splitlines() == [
        "forward: aten.tanh.default runs, but is not listed",
        "forward: aten.relu.default is listed, but does not run",
        "backward: aten.tanh_backward.default runs, but is not listed",
        "backward: aten.threshold_backward.default is listed, but does not run",
    ]


def test_the_default_overload_need_not_be_spelt_out():
    assert listed_ops.differences(Ops(forward=["aten.relu", "aten.mm"], backward=["aten.mm"]), OPS) == []


@pytest.mark.parametrize("old", ["", "ops = { forward = [] }\n", "[ops]\nforward = ['aten.old']\n"])
def test_writing_keeps_the_rest_of_a_toml_file(tmp_path, old):
    write(tmp_path, {"model.toml": f'torch = "m.py:f" # Why.\n{old}[cases.a]\nseed = 1\n'})
    listed_ops.write(tmp_path / "model.toml", OPS)
    text = (tmp_path / "model.toml").read_text()
    assert "# Why." in text
    assert tomllib.loads(text) == {"torch": "m.py:f", "cases": {"a": {"seed": 1}}, "ops": OPS.model_dump()}


@pytest.mark.parametrize(
    ("model", "message"), [("convent", 'Did you mean "convnet"'), ("mlp-onnx", "not run on PyTorch")]
)
def test_a_wrong_model_is_the_users_error(tmp_path, model, message):
    write(tmp_path, {"abreast.toml": 'suites = ["abreast:smoke"]'})
    assert message in invoke("ops", model, cwd=tmp_path, status=2).stderr
