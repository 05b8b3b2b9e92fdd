import json
import re
import subprocess
import sys

import pytest

from abreast import shipped
from abreast.schema.settings.config import Config
from abreast.suite import listing
from abreast.suite.find import find_models
from abreast.suite.values import check_files
from tests.support import abreast, assert_matches, by_name, config, passed, project, run
from tests.tools import ROOT

SUITES = ["abreast:smoke", "abreast:general", "abreast:halo"]
CONFIG = f"""
suites = {json.dumps(SUITES)}
[targets.cpu]
engine = "iree"
models = ["*"]
[targets.eager]
engine = "torch"
models = ["*"]
"""
MODELS = {found.name: found.model for found in find_models(Config(suites=SUITES), ROOT)}


def test_every_model_is_well_formed_and_says_where_it_is_from(tmp_path):
    check_files(listing.benchmarks(project(tmp_path, config=CONFIG), [], [], []))
    assert [name for name, model in MODELS.items() if not (model.origin and model.license)] == []


def test_each_toy_has_a_large_model_with_the_same_code_and_pretrained_weights(tmp_path):
    found = listing.benchmarks(project(tmp_path, config=CONFIG), ["cpu"], [], [])
    toys, large = (
        [benchmark for benchmark in found if benchmark.model.startswith("toy-")],
        [benchmark for benchmark in found if "large" in benchmark.options.tags],
    )
    assert {benchmark.options.torch for benchmark in toys} == {benchmark.options.torch for benchmark in large} != set()
    assert not any(benchmark.options.weights for benchmark in toys)
    assert all(benchmark.options.weights for benchmark in large)


def test_the_docs_table_has_every_benchmark_and_agrees_with_the_xfails():
    page = (ROOT / "benchmarks/README.md").read_text()
    lines = re.findall(
        r"^\| (\S+) \| (.*) \|$", page[page.index("<!-- table -->") : page.index("<!-- end -->")], re.MULTILINE
    )
    table = {name: cells.split(" | ") for name, cells in lines}
    columns = ["iree", "onnxruntime", "torch", "gfx942", "sm_80"]
    for benchmark in listing.benchmarks(ROOT / "benchmarks/suites", [], [], []):
        cell = table[f"{benchmark.model}/{benchmark.case}".removesuffix("/default")][columns.index(benchmark.target)]
        wanted = f"xfail at {benchmark.options.xfail.stage}" if benchmark.options.xfail else r"(runs|[\d.e+-]+)(, \d+)?"
        assert re.fullmatch(wanted, cell), benchmark.id


@pytest.mark.engines
@pytest.mark.slow
def test_toy_llama_prefills_and_decodes_through_iree(tmp_path):
    results = by_name(run(tmp_path / "out", project(tmp_path, config=CONFIG), mode="validate", models=["toy-llama"]))
    assert_matches(results["toy-llama/prefill"], outputs=3)
    assert_matches(results["toy-llama/decode"], outputs=3)


SAVE_TOYS = """
import sys, clip_text, flux, llama, sd3, sdxl
pipeline = sdxl.pipeline(1)[0]
for name, model in {
    "text_encoder": pipeline.encoders.first,
    "text_encoder_2": pipeline.encoders.second,
    "unet": pipeline.unet.model,
    "vae": pipeline.decoder.model,
    "clip-text": clip_text.text_encoder()[0].model,
    "sd3-mmdit": sd3.mmdit(1)[0].model,
    "flux-transformer": flux.transformer(1, 1)[0].model,
    "llama-3.1-8b": llama.prefill(1)[0].model,
}.items():
    model.save_pretrained(f"{sys.argv[1]}/{name}")
"""


@pytest.mark.engines
@pytest.mark.slow
def test_every_large_model_runs_when_its_weights_are_a_toys(tmp_path):
    code = shipped.folder("suites") / "halo/_code"
    subprocess.run([sys.executable, "-B", "-c", SAVE_TOYS, tmp_path], cwd=code, check=True)
    toml = CONFIG + "[models.flux-transformer]\nargs = { side = 4 }\n"
    for benchmark in listing.benchmarks(project(tmp_path, config=CONFIG), ["eager"], ["tag:large"], []):
        toml += f'[models."{benchmark.model}".cases.{benchmark.case}.weights]\n'
        toml += "".join(
            f'{key} = "//{benchmark.model if key == "pretrained" else key}"\n' for key in benchmark.options.weights
        )
    results = by_name(
        run(tmp_path / "out", project(tmp_path, config=toml), target="eager", mode="validate", models=["tag:large"])
    )
    assert len(results) == 11
    assert {name: result.head.message for name, result in results.items() if result.head.status != "passed"} == {}


@pytest.mark.engines
@pytest.mark.download
@pytest.mark.slow
def test_pretrained_minilm_passes_through_iree_from_pytorch_and_from_onnx(tmp_path):
    results = by_name(run(tmp_path / "out", project(tmp_path, config=CONFIG), mode="validate", models=["minilm*"]))
    assert_matches(results["minilm"], outputs=2)
    assert_matches(results["minilm-onnx"])
    assert results["minilm"].head.metrics["binary-size"].samples[0] < 1 << 20


@pytest.mark.engines
@pytest.mark.download
@pytest.mark.slow
def test_two_releases_of_iree_are_compared_in_environments_with_no_abreast(repo):
    toml = """
        suites = ["abreast:smoke"]
        setup = "pip install --no-compile -r requirements.txt && ! python -c 'import abreast'"
        [targets.cpu]
        engine = "iree"
        models = ["softmax-mlir", "mlp-onnx", "convnet"]
        budget = 1
        min-effect = 1
    """
    pins = "iree-base-compiler=={0}.*\niree-base-runtime=={0}.*\n"
    repo.commit({"abreast.toml": toml, "requirements.txt": pins.format("3.13")})
    (repo.root / "requirements.txt").write_text(pins.format("3.14"))
    comment = abreast("try", "--base=main", "--out", repo.root.parent / "out", cwd=repo.root).stdout
    print(comment)
    assert "outputs match on 3 of 3" in comment
    results = json.loads((repo.root.parent / "out/cpu-measure.json").read_text())
    assert [results[side]["packages"]["iree-base-compiler"][:4] for side in ("base", "head")] == ["3.13", "3.14"]
    assert all(
        result[side]["metrics"]["latency"]["samples"] for result in results["benchmarks"] for side in ("base", "head")
    )


@pytest.mark.engines
@pytest.mark.slow
def test_the_torch_suite_infers_and_trains_in_bf16_near_fp32(tmp_path):
    results = run(
        tmp_path,
        config("torch", 'mode = ["inference", "training"]\nprecision = "bf16"', suite="abreast:torch"),
        mode="validate",
    )
    assert len(results.benchmarks) == 2 * 7
    for result in results.benchmarks:
        assert passed(result.head).checked.against == "reference"
        assert (result.head.checked.compared > 1) == (result.variant["mode"] == "training")
