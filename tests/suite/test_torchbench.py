"""A repository in TorchBench's layout, with models of our own."""

import io
import tarfile
import textwrap

import pytest

from abreast.compare.judge import judge
from abreast.suite import listing
from tests.support import config, heads, passed, run, write

HARNESS = """
import torch
class BenchmarkModel:
    def __init__(self, test, device, batch_size=None):
        self.test, self.batch_size = test, batch_size or 3
        self.model = torch.nn.Linear(4, 2)
        self.batch = torch.randn(self.batch_size, 4)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
    def get_module(self):
        return self.model, (self.batch,)
    def set_module(self, model):
        self.model = model
    def invoke(self):
        with torch.set_grad_enabled(self.test == "train"):
            getattr(self, self.test)()
"""
EVAL = "return (self.model(self.batch),)"
TRAIN = "self.model(self.batch).square().sum().backward(); self.optimizer.step(); self.optimizer.zero_grad()"


def suite(keys='mode = ["inference", "training"]'):
    package = {"torchbenchmark/__init__.py": "", "torchbenchmark/util/model.py": HARNESS}
    return config("torch", keys, suite="torchbenchmark/models") | package


def bench_model(name, evaluate=EVAL, train=TRAIN, **files):
    code = "import os, torch\nfrom ...util.model import BenchmarkModel\nclass Model(BenchmarkModel):\n"
    for method, body in (("eval", evaluate), ("train", train)):
        code += f"    def {method}(self):\n{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
    named = {".".join(key.rsplit("_", 1)): content for key, content in files.items()} | {"__init__.py": code}
    return {f"torchbenchmark/models/{name}/{file}": content for file, content in named.items()}


def test_only_the_packages_of_models_are_models_and_only_pytorch_gets_them(tmp_path):
    files = suite("[targets.iree]\nengine = 'iree'") | bench_model("a") | bench_model("fb/b")
    files |= {f"torchbenchmark/{name}/__init__.py": "" for name in ("models/fb", "models/a/models", "canary_models/c")}
    files["abreast.toml"] = files["abreast.toml"].replace("torchbenchmark/models", ".")
    found = listing.benchmarks(write(tmp_path, files), ["cpu"], [], [])
    assert [benchmark.id for benchmark in found] == ["a/default/cpu", "b/default/cpu"]


@pytest.mark.engines
@pytest.mark.slow
def test_what_eval_and_train_do_is_held_to_base_and_a_lacking_test_is_a_skip(tmp_path):
    lacking = "raise NotImplementedError('No data.')"
    both = suite() | bench_model("same") | bench_model("inference_only", train=lacking)
    both |= bench_model("left_out", metadata_yaml="not_implemented:\n- {device: cpu, test: train}\n- {device: cuda}")
    base = both | bench_model("flipped") | bench_model("dropped")
    head = both | bench_model("flipped", "return (-self.model(self.batch),)", TRAIN.replace("square", "abs"))
    results = run(tmp_path, head | bench_model("dropped", lacking), base, mode="validate")
    rows = {(row.model, row.variant["mode"]): row for row in judge([results]).rows}
    assert {key: row.verdict for key, row in rows.items() if row.verdict != "passed"} == {
        ("flipped", "inference"): "failed",
        ("flipped", "training"): "failed",
        ("inference_only", "training"): "skipped",
        ("left_out", "training"): "skipped",
        ("dropped", "inference"): "skipped",
    }
    assert "model.weight" in rows["flipped", "training"].message or "model.bias" in rows["flipped", "training"].message
    assert [rows["same", mode].outputs for mode in ("inference", "training")] == ["match", "match"]
    assert rows["inference_only", "training"].message == "NotImplementedError: No data."
    assert [key for key, row in rows.items() if row.loosened] == [("dropped", "inference")]


@pytest.mark.engines
@pytest.mark.slow
def test_data_is_fetched_once_and_nothing_is_written_into_a_checkout(tmp_path, host):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(write(tmp_path / "source", {"words/count.txt": "7"}) / "words", "words")
    host.files |= {"/bucket/data/words.tar.gz": packed.getvalue(), "/bucket/models/m/scale.pkl": b"2"}
    install = """
        s3_utils.checkout_s3_data(
            "INPUT_TARBALLS", "words.tar.gz", decompress=True
        )
        s3_utils.checkout_s3_data("MODEL_PKLS", "m/scale.pkl", decompress=False)
    """
    evaluate = """
        here = os.path.dirname(os.path.realpath(__file__))
        open(f"{here}/log.txt", "w").close()
        count = int(open(f"{here}/../../data/.data/words/count.txt").read()) * int(open(f"{here}/scale.pkl").read())
        return torch.full((self.batch_size,), float(count)), self.model(self.batch)
    """
    files = suite("batch-size = 2\nmin-effect = 1") | bench_model("m", evaluate, install_py=install)
    files |= {"utils/s3_utils.py": f'def checkout_s3_data():\n    S3_URL_BASE = "{host.url}/bucket"\n'}
    files["abreast.toml"] += '[models.m]\nexpected = ["2xf32=14"]\n'
    [head] = heads(run(tmp_path, files, files)).values()
    assert passed(head).checked.against == "expected" and head.metrics["latency"].samples
    assert len(host.downloads) == 2 * 2  # One request asks for a file's version, and one for its bytes.
    for side in ("base", "head"):
        assert {str(file.relative_to(tmp_path / side)) for file in (tmp_path / side).rglob("*.*")} == set(files)


@pytest.mark.engines
@pytest.mark.slow
def test_a_compiler_gets_the_models_module_and_is_held_to_its_eager_eval(tmp_path):
    files = suite('compiler = "aot_eager"\nprecision = "bf16"\nmeasure = false') | bench_model("m")
    [head] = heads(run(tmp_path, files, mode="validate")).values()
    assert (passed(head).checked.against, head.counts["graphs"]) == ("reference", 1)
    assert head.checked.largest_error > 0
