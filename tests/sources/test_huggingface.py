import json

import pytest

from tests.support import IREE_AND_ORT, by_name, model, project, run

pytestmark = [pytest.mark.engines, pytest.mark.slow]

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


def test_a_hugging_face_config_alone_gives_a_model_and_its_inputs(tmp_path):
    models = [
        model(kind, 'huggingface = "."', config_json=json.dumps({"model_type": kind, "architectures": [name], **keys}))
        for kind, (name, keys, _) in ARCHITECTURES.items()
    ]
    typo = model("typo", 'huggingface = "../bert"\nargs = { layers = 2 }')
    models += [model("half", 'huggingface = "../bert"\nargs = { dtype = "float16" }')]
    models += [model("cached", 'huggingface = "../t5"\nargs = { use_cache = true }\ncheck = "reference"')]
    results = by_name(
        run(
            tmp_path / "out",
            project(tmp_path, *models, typo, config=IREE_AND_ORT + '[targets.eager]\nengine = "torch"'),
            target="eager",
            mode="validate",
        )
    )
    assert '`args` has "layers"' in results.pop("typo").head.message
    assert "but the model is loaded in fp32" in results.pop("half").head.message
    assert results.pop("cached").head.checked.compared > 2  # Without the cache, it gives two tensors.
    assert {name: result.head.message or result.head.facts["inputs"] for name, result in results.items()} == {
        kind: inputs for kind, (_, _, inputs) in ARCHITECTURES.items()
    }
