"""What `abreast init` makes of a repository."""

import json
import tomllib

import jsonschema
import pytest

from tests.support import invoke, write

NETWORK = """
from torch import nn

class Block(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.up, self.down = nn.Linear(dim, 2 * dim), nn.Linear(2 * dim, dim)
    def forward(self, x):
        return x + self.down(self.up(x).relu())

class Encoder(nn.Module):
    def __init__(self, vocab_size, dim, depth=2):
        super().__init__()
        self.embed, self.blocks = nn.Embedding(vocab_size, dim), nn.Sequential(*(Block(dim) for _ in range(depth)))
    def forward(self, ids):
        return self.blocks(self.embed(ids))
"""
FUNCTION = "func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"


def initialised(repo, files):
    """The first target's engine and benchmarks, once the doctor has passed them."""
    invoke("init", cwd=write(repo.root, files))
    invoke("doctor", cwd=repo.root)
    listed = invoke("list", cwd=repo.root).stdout.split()
    config = tomllib.loads((repo.root / "abreast.toml").read_text())
    return config["targets"]["cpu"]["engine"], [word.split("/")[0] for word in listed if word.endswith("/cpu")]


@pytest.mark.parametrize(
    ("files", "engine", "models"),
    [
        (
            {"a/model.onnx": "", "b/model.onnx": "", "yolo.onnx": "", "third_party/c.onnx": ""},
            "onnxruntime",
            ["a-model", "b-model", "yolo"],
        ),
        ({"samples/f.mlir": FUNCTION, "test/pass.mlir": f"// RUN: opt\n{FUNCTION}"}, "iree", ["f"]),
        ({"torchbenchmark/models/bert/__init__.py": "", "torchbenchmark/__init__.py": ""}, "torch", ["bert"]),
        (
            {"onnx_ops/add/model.mlir": FUNCTION, "onnx_ops/add/run_module_io_flags.txt": "--input=2xf32"},
            "iree",
            ["add"],
        ),
        ({"zoo/M/M.py": "", "zoo/M/M.json": '{"model_tests": {"small": "([], {})"}}'}, "torch", ["M"]),
        ({"benchmarks/app/app.py": "", "benchmarks/app/app.json": "{}"}, "iree", ["dense-layer"]),
    ],
)
def test_the_repositorys_own_models_are_the_first(repo, files, engine, models):
    assert initialised(repo, files) == (engine, models)


@pytest.mark.engines
@pytest.mark.slow
def test_a_package_in_a_src_layout_gets_its_largest_module_as_a_model_that_runs(repo):
    files = {"src/model/__init__.py": "", "src/model/nets.py": NETWORK, "src/model/cli.py": f"{NETWORK}\nexit(0)"}
    assert initialised(repo, files) == ("torch", ["encoder"])
    invoke("run", "--target", "cpu", "--mode", "validate", "--out", repo.root / "results.json", cwd=repo.root)


@pytest.mark.engines
def test_a_package_that_cannot_be_imported_gets_a_model_to_fill_in(repo):
    done = invoke("init", cwd=write(repo.root, {"lib/__init__.py": f"import absent\n{NETWORK}"}))
    assert "No module named" in done.stderr and "Return one from lib/model.py" in done.stdout


def test_each_file_names_a_schema_that_it_fits(repo):
    invoke("init", cwd=repo.root)
    for file in (repo.root / "abreast.toml", repo.root / "benchmarks/dense-layer/model.toml"):
        schema = file.parent / file.read_text().partition("\n")[0].removeprefix("#:schema ")
        jsonschema.validate(tomllib.loads(file.read_text()), json.loads(schema.read_text()))
