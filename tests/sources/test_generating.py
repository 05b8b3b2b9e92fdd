import json
import re

import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.run.explaining import profiling
from abreast.schema.errors import InputError
from tests.support import benchmark, config, heads, invoke, model, passed, project, run, takes

# A language model of one layer, which takes and gives its cache as those of transformers do.
CODE = """
import time, torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.head = nn.Embedding(50, 32), nn.Embedding(40, 32), nn.Linear(32, 50)
    def forward(self, ids, past_key_values=None, use_cache=True):
        {clock}
        seen = 0 if past_key_values is None else past_key_values.shape[1] + {offset}
        places = torch.arange(ids.shape[1]) + seen
        new = self.words(ids) + self.places(places)
        keys = new if past_key_values is None else torch.cat([past_key_values, new], 1)
        scores = (new @ keys.transpose(1, 2) / 32).masked_fill(torch.arange(keys.shape[1]) > places[:, None], -1e9)
        return self.head(scores.softmax(-1) @ keys + new), {cache}
"""
GENERATES = 'torch = "model.py:Net"\ntask = "generate"\nnew-tokens = 4\n'


def language_model(name, toml="prompt-length = 8", clock="", offset=0, cache="keys"):
    return model(name, GENERATES + toml, model_py=CODE.format(clock=clock, offset=offset, cache=cache))


@pytest.mark.engines
@pytest.mark.slow
@pytest.mark.parametrize("engine", ["torch", "onnxruntime", "iree"])
def test_each_step_is_held_to_a_pass_with_no_cache_and_both_phases_are_timed(tmp_path, engine):
    results = run(tmp_path, language_model("right") | language_model("shifted", offset=1), engine=engine)
    right, shifted = heads(results).values()
    assert (passed(right).checked.compared, right.checked.tokens.agreeing) == (4, 4)
    assert {"time-to-first-token", "time-per-token", "rate"} <= right.metrics.keys() and "latency" not in right.metrics
    assert right.facts["last timed calls"] == "checked"
    assert (shifted.stage, "logits." in shifted.message) == ("check", True)
    assert shifted.checked.tokens.first_difference in (1, 2, 3)  # The prefill is right.


@pytest.mark.engines
@pytest.mark.slow
def test_a_head_that_recomputes_its_cache_is_slower_for_each_token_and_not_for_the_first(tmp_path):
    clock = takes("10 * ids.shape[1]")
    results = run(
        tmp_path, language_model("m", clock=clock, cache="None"), language_model("m", clock=clock), engine="torch"
    )
    report = judge([results])
    rows = {row.metric: row for row in report.rows}
    first, each = rows["time-to-first-token"], rows["time-per-token"]
    assert (first.verdict, first.head) == ("unchanged", pytest.approx(80))
    assert (each.verdict, each.base, each.head) == ("regressed", pytest.approx(10), pytest.approx(100))
    assert not report.passed
    assert re.search(r"\| 10\S* \(vs\. 100\S*\) \| 4 of 4 \(100%\) \|", render(report, "comment"))


@pytest.mark.engines
@pytest.mark.slow
def test_a_decode_step_is_profiled_by_layer(tmp_path, monkeypatch):
    monkeypatch.setattr(profiling, "_PROCESSES", 1)
    monkeypatch.setattr(profiling, "_MOST_ROUNDS", 1)
    [result] = run(tmp_path, language_model("right"), engine="iree", mode="validate", explain="all").benchmarks
    assert result.explanation.problems == []
    assert "head" in [layer.name for layer in result.explanation.profile.layers]


def test_export_refuses_a_model_that_generates(tmp_path):
    project(tmp_path, language_model("m"))
    assert "generates text" in invoke("export", "m", "--out", "out", cwd=tmp_path, status=2).stderr


TWO_WAY = {"d_model": 8, "encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 1}
TWO_WAY |= {"decoder_attention_heads": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "max_source_positions": 4}
SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 32}
WORDS = {"type": "WordLevel", "vocab": {"one": 1, "two": 2, "?": 3}, "unk_token": "?"}


def pretrained(name, toml, kind, architecture, keys):
    return model(
        name,
        f'huggingface = "."\ntask = "generate"\nnew-tokens = 3\n{toml}',
        config_json=json.dumps({"model_type": kind, "architectures": [architecture], **keys}),
        tokenizer_json=json.dumps({"model": WORDS, "pre_tokenizer": {"type": "Whitespace"}}),
    )


MISTRAL = ("mistral", "MistralForCausalLM", SMALL | {"num_key_value_heads": 1, "sliding_window": 4})


@pytest.mark.engines
@pytest.mark.slow
def test_models_of_transformers_generate_from_a_length_a_text_or_a_spectrogram(tmp_path):
    files = pretrained("lengths", "prompt-length = [2, 6]\nbatch-size = 2", *MISTRAL)
    files |= pretrained("text", 'prompt = "one two one"\nargs = { use_cache = false }', *MISTRAL)
    files |= pretrained("long", "prompt-length = 7\nargs = { max_position_embeddings = 8 }", *MISTRAL)
    files |= pretrained("speech", "", "whisper", "WhisperForConditionalGeneration", TWO_WAY)
    files |= pretrained("encoder", "", "bert", "BertModel", SMALL)
    found = heads(run(tmp_path, files, engine="torch", mode="validate"))
    assert "has 9 tokens, and the model 8 positions" in found.pop("long").message
    assert "BertModel has no head for text" in found.pop("encoder").message
    assert {name: passed(head).facts["inputs"] for name, head in found.items()} == {
        "lengths/prompt-length=2": "2x2xi64 2x3xi64",
        "lengths/prompt-length=6": "2x6xi64 2x3xi64",
        "text": "1x3xi64 1x3xi64",
        "speech": "1x80x8xf32 1x3xi64",
    }


@pytest.mark.engines
@pytest.mark.slow
def test_a_sliding_window_is_exported_with_no_position_frozen(tmp_path):
    files = config("onnxruntime") | pretrained("m", "prompt-length = 6\n[cases.a]\nnew-tokens = 5", *MISTRAL)
    assert passed(heads(run(tmp_path, files, mode="validate"))["m/a"]).checked.compared == 5


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('torch = "model.py:Net"\nprompt-length = 4', 'Add task = "generate"'),
        ('mlir = "model.mlir"\ntask = "generate"', "only a `huggingface` or `torch` model"),
        (GENERATES + 'prompt = "Hi"\nprompt-length = 4', "both give the prompt"),
        (GENERATES.replace("4", "1"), "new-tokens"),
    ],
)
def test_keys_that_cannot_hold_are_refused(tmp_path, toml, message):
    with pytest.raises(InputError, match=message):
        benchmark(tmp_path, toml)
