"""Small models, and the ways to put them through abreast."""

import io
import textwrap

import numpy as np

from abreast.build.builder import StepBuilder
from abreast.run import stages
from abreast.run.job import run_target
from abreast.run.preparation import lone_side
from abreast.run.request import RunRequest
from abreast.schema.settings.config import Config
from abreast.sides.checkout import Checkout
from abreast.suite import listing
from tests.support import write

CONFIG = """
suites = ["models"]
[targets.cpu]
engine = "iree"
[targets.ort]
engine = "onnxruntime"
"""

DOUBLE = """
func.func @double(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""

SCALED = """
util.global private @scale = #flow.parameter.named<"model"::"scale"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %scale = util.global.load @scale : tensor<4xf32>
  %y = arith.mulf %x, %scale : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""

RIGHT = 'mlir = "model.mlir"\ninputs = ["4xf32=1,2,3,4"]\nexpected = ["4xf32=2,4,6,8"]\n'
WRONG = RIGHT.replace("6,8", "6,9")


def model(name, toml, **files):
    """A model's files. `model_mlir=` stands for model.mlir."""
    named = {".".join(key.rsplit("_", 1)): content for key, content in files.items()}
    return {
        f"models/{name}/{file}": content for file, content in {"model.toml": textwrap.dedent(toml), **named}.items()
    }


def project(root, *models, config=CONFIG):
    return write(root, {"abreast.toml": config, **{path: text for files in models for path, text in files.items()}})


def benchmark(root, toml, config=CONFIG, target="cpu", **files):
    """The first benchmark of a project with this one model."""
    return listing.benchmarks(project(root, model("m", toml, **files), config=config), [target], [], [])[0]


def fetch(benchmark, to_run=True):
    """What the stage `fetch` gives."""
    with lone_side(benchmark.root, Config(), benchmark.engine) as side:
        return stages.fetch(benchmark, StepBuilder(benchmark, side), to_run)


def run(root, target="cpu", mode="validate", base=None, **rest):
    """Each benchmark's result, by its model's name, with the case's if it has one."""
    request = RunRequest(target, Checkout.at(root), root / "out" / "r.json", base and Checkout.at(base), mode, **rest)
    return {f"{one.model}/{one.case}".removesuffix("/default"): one for one in run_target(request).benchmarks}


def assert_matches(result, outputs=1):
    assert result.head.status == "passed", f"{result.head.message}\n{result.head.log}"
    assert result.head.checked.compared == outputs


def saved(save, *arrays, **named):
    """The bytes that np.save or np.savez writes."""
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def archive(path, **arrays):
    from abreast.engines.iree.worker import weights

    weights.write({name: np.asarray(values, np.float32) for name, values in arrays.items()}, path)
    return path.read_bytes()
