import json
import shutil

import pytest

from abreast.engines.iree.export import export
from abreast.schema.errors import InputError
from tests.suite.scenes import CONFIG, assert_matches, model, project, run
from tests.support import abreast, write

pytestmark = pytest.mark.engines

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
    result = run(root, mode="measure", base=base)["step"]
    assert_matches(result, outputs=2)
    assert result.head.metrics["binary-size"].samples[0] < WEIGHT_BYTES / 4
    assert result.head.metrics["latency"].identical


def test_an_exported_model_runs_with_no_pytorch(root, tmp_path):
    folder = tmp_path / "models" / "exported"
    abreast("export", "step", "--out", folder, cwd=root)
    assert WEIGHT_BYTES < (folder / "weights-model.irpa").stat().st_size < 2 * WEIGHT_BYTES  # Tied, so stored once.
    assert "// Versions: torch 2." in (folder / "model.mlir").read_text()
    assert 'license = "MIT"' in (folder / "model.toml").read_text()
    write(tmp_path, {"abreast.toml": CONFIG, "torch.py": NO_PYTORCH})
    result = run(tmp_path)["exported"]
    assert_matches(result, outputs=2)
    assert result.head.checked.against == "expected"
    with pytest.raises(InputError, match="is there already"):
        export(root, "step", folder)


def test_a_failed_export_leaves_nothing(tmp_path):
    project(tmp_path, model("m", 'mlir = "absent.mlir"'))
    assert "could not be exported" in abreast("export", "m", "--out=out/m", cwd=tmp_path, status=1).stderr
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
def test_an_onnx_export_is_the_same_bytes_in_another_checkout(tmp_path):
    from abreast import shipped

    for side in ("base", "head"):
        folder = shutil.copytree(shipped.folder("suites") / "smoke/lstm", tmp_path / side / "models/lstm")
        write(project(tmp_path / side), {folder / "side.txt": side})
    result = run(tmp_path / "head", "ort", "measure", tmp_path / "base")["lstm"]
    assert_matches(result)
    assert result.head.metrics["latency"].identical


TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 32}
SPEECH = {"conv_dim": [4], "conv_stride": [50], "conv_kernel": [50], "num_conv_pos_embedding_groups": 1}
TWO_WAY = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 1}
TWO_WAY |= {"decoder_attention_heads": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "max_source_positions": 4}
ARCHITECTURES = {
    "bert": ("BertForMaskedLM", TINY, "1x64xi64 1x64xi64"),
    "vit": ("ViTForImageClassification", TINY | {"image_size": 32}, "1x3x32x32xf32"),
    "wav2vec2": ("Wav2Vec2ForCTC", TINY | SPEECH, "1x16000xf32"),
    "t5": ("T5ForConditionalGeneration", {"d_model": 8, "d_ff": 8, "num_layers": 1}, "1x64xi64 1x64xi64 1x8xi64"),
    "whisper": ("WhisperForConditionalGeneration", TWO_WAY, "1x80x8xf32 1x8xi64"),
    "clip": ("CLIPModel", {"text_config": TINY, "vision_config": TINY}, "1x64xi64 1x64xi64 1x3x224x224xf32"),
}


@pytest.mark.slow
def test_a_hugging_face_config_alone_gives_a_model_and_its_inputs(tmp_path):
    models = [
        model(kind, 'huggingface = "."', config_json=json.dumps({"model_type": kind, "architectures": [name], **keys}))
        for kind, (name, keys, _) in ARCHITECTURES.items()
    ]
    typo = model("typo", 'huggingface = "../bert"\nargs = { layers = 2 }')
    results = run(project(tmp_path, *models, typo, config=CONFIG + '[targets.eager]\nengine = "torch"'), "eager")
    assert '`args` has "layers"' in results.pop("typo").head.message
    assert {name: one.head.message or one.head.facts["inputs"] for name, one in results.items()} == {
        kind: inputs for kind, (_, _, inputs) in ARCHITECTURES.items()
    }
