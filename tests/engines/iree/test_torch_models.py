import shutil

import pytest

from abreast.engines.iree.export import export
from abreast.schema.errors import InputError
from tests.support import IREE_AND_ORT, assert_matches, by_name, invoke, model, project, run, write

pytestmark = [pytest.mark.engines, pytest.mark.slow]

CODE = """
import torch

class Step(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.words = torch.nn.Embedding(512, 64)
        self.scale = float(open(scale).read())

    def forward(self, ids, cache):
        cache += self.words(ids)
        return {"logits": cache @ self.words.weight.T * self.scale, "twice": ids * 2}
"""
STEP = """
torch = "model.py:Step"
weights = { scale = "scale.txt" }
inputs = ["2xi64=0..512", "2x64xf32"]
tolerance.outputs.logits = { cosine = 0.9999 }
license = "MIT"
"""
WEIGHT_BYTES = 512 * 64 * 4
NO_PYTORCH = "raise ImportError('PyTorch is not installed')"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return project(tmp_path_factory.mktemp("torch"), model("step", STEP, model_py=CODE, scale_txt="3"))


def test_weights_stay_out_of_the_module_and_another_checkout_gets_the_same_bytes(root, tmp_path):
    base = shutil.copytree(root, tmp_path / "elsewhere")
    write(base, {"models/step/model.py": "# So that it is exported again.\n" + CODE})
    result = by_name(run(root / "out", root, base))["step"]
    assert_matches(result, outputs=2)
    assert result.head.metrics["binary-size"].samples[0] < WEIGHT_BYTES / 4
    assert result.head.metrics["latency"].identical


def test_an_exported_model_runs_with_no_pytorch(root, tmp_path):
    folder = tmp_path / "models" / "exported"
    invoke("export", "step", "--out", folder, cwd=root)
    assert WEIGHT_BYTES < (folder / "weights-model.irpa").stat().st_size < 2 * WEIGHT_BYTES  # Tied, so stored once.
    assert "// Versions: torch 2." in (folder / "model.mlir").read_text()
    assert 'license = "MIT"' in (folder / "model.toml").read_text()
    write(tmp_path, {"abreast.toml": IREE_AND_ORT, "torch.py": NO_PYTORCH})
    result = by_name(run(tmp_path / "out", tmp_path, mode="validate"))["exported"]
    assert_matches(result, outputs=2)
    assert result.head.checked.against == "expected"
    with pytest.raises(InputError, match="is there already"):
        export(root, "step", folder)


def test_a_failed_export_leaves_nothing(tmp_path):
    project(tmp_path, model("m", 'mlir = "absent.mlir"'))
    assert "could not be exported" in invoke("export", "m", "--out=out/m", cwd=tmp_path, status=1).stderr
    assert list((tmp_path / "out").iterdir()) == []
