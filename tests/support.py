"""The kit that all tests share: files for small projects, scratch repositories, and the ways to run abreast on them.

A project is a dict of {relative path: content}. Join its parts with `|`.
"""

import contextlib
import io
import json
import os
import resource
import subprocess
import sys
import sysconfig
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from abreast import cli
from abreast.build.builder import StepBuilder
from abreast.compare.judge import judge
from abreast.git import IDENTITY, Repository
from abreast.run import stages
from abreast.run.job import run_target
from abreast.run.preparation import lone_side
from abreast.run.request import RunRequest
from abreast.schema.settings.config import Config
from abreast.sides.checkout import Checkout
from abreast.suite import listing

IREE_AND_ORT = """
suites = ["models"]
[targets.cpu]
engine = "iree"
budget = 0.01
[targets.ort]
engine = "onnxruntime"
budget = 0.01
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
RESULTS = 'results = "out.json"\n'
UNTIMED = 'inputs = ["4xf32"]\nmeasure = false'

# A line for `setup`. It gives the side's environment the engines that are installed for the tests.
LEND_ENGINES = f"""echo '{sysconfig.get_path("purelib")}' > $(echo "$VIRTUAL_ENV"/lib/*/site-packages)/engines.pth"""


def config(engine="command", keys="", *, top="", suite="models", budget=0.01):
    """An abreast.toml with one target, `cpu`. `keys` are the target's, and `top` the file's own."""
    target = f'[targets.cpu]\nengine = "{engine}"\nbudget = {budget}\n{textwrap.dedent(keys)}\n'
    return {"abreast.toml": f'{top}\nsuites = ["{suite}"]\n{target}'}


def model(name, toml, **files):
    """A model's files. `model_mlir=` stands for model.mlir."""
    named = {".".join(key.rsplit("_", 1)): content for key, content in files.items()}
    return {
        f"models/{name}/{file}": content for file, content in {"model.toml": textwrap.dedent(toml), **named}.items()
    }


def command_model(name, script="true", toml=""):
    """The cheapest kind of model. Use it wherever the engine is not the point."""
    return model(name, f'command = ["sh", "models/{name}/run.sh"]\n{toml}\n', run_sh=script)


def writes(**milliseconds):
    """A script that reports these latencies, for a `command_model` with `RESULTS`."""
    listed = [{"name": name, "unit": "ms", "value": value} for name, value in milliseconds.items()]
    return f"echo '{json.dumps(listed)}' > out.json\n"


def torch_model(name, forward="return x * 2", toml='inputs = ["4xf32"]'):
    """`forward` is the body of `forward(self, x)`."""
    body = textwrap.indent(textwrap.dedent(forward).strip(), " " * 8)
    code = f"import os, signal, time, torch\nclass Net(torch.nn.Module):\n    def forward(self, x):\n{body}\n"
    return model(name, f'torch = "model.py:Net"\n{toml}\n', model_py=code)


def torch_factory(name, code, toml='inputs = ["4x8xf32"]'):
    """A model whose code defines `build`."""
    code = f"import torch\nfrom torch import nn\n{textwrap.dedent(code)}"
    return model(name, f'torch = "model.py:build"\n{toml}\n', model_py=code)


def kernel(name, body, version=""):
    code = f"import os, time, torch\ndef {name}_kernel_impl(*args, **kwargs):\n"
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return {f"kernels/{name}/{name}_implementation{version}.py": f"{code}{body}\n"}


def takes(milliseconds):
    """A line for a model or a kernel. It stops the stopwatch's clocks, and moves them on by this expression.

    So a verdict is the same on any machine, however busy.
    """
    return (
        f"time.spent = getattr(time, 'spent', 0) + round(({milliseconds}) * 1e6); "
        "time.perf_counter_ns = time.process_time_ns = lambda: time.spent"
    )


def onnx_of(text):
    """The bytes of a graph that is given in ONNX's text syntax."""
    import onnx

    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> {text}').SerializeToString()


def saved(save, *arrays, **named):
    """The bytes that np.save or np.savez writes."""
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


def archive(path, **arrays):
    """Write IREE's archive of these weights, and give its bytes."""
    from abreast.engines.iree.worker import weights

    weights.write({name: np.asarray(values, np.float32) for name, values in arrays.items()}, path)
    return path.read_bytes()


def abreast(*args, cwd=None, env=None, status=0):
    """Run the command line in a process of its own, and insist on its exit status."""
    done = subprocess.run(
        [sys.executable, "-m", "abreast", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def invoke(*args, cwd=None, env=None, status=0):
    """Like `abreast`, in this process, which spares a second of imports. Use it unless the process is the point."""
    words = [str(arg) for arg in args]
    with contextlib.chdir(cwd or Path.cwd()):
        done = CliRunner().invoke(cli.abreast, words, env=env, prog_name="abreast", catch_exceptions=False)
    assert done.exit_code == status, f"exit status {done.exit_code}\n{done.stdout}\n{done.stderr}"
    return subprocess.CompletedProcess(words, done.exit_code, done.stdout, done.stderr)


def with_files_of_at_most(size, *args, cwd=None):
    """The command line under a limit that makes a write fail part of the way through, as a full disk does."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "abreast", *map(str, args)],
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )


def write(root, files):
    """Write {relative path: text or bytes} under root. None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return Path(root)


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        made = cls(root)
        made.git("init", "--quiet", "--initial-branch=main")
        return made

    def git(self, *args):
        return Repository(self.root).run(*args, env=IDENTITY)

    def commit(self, files, message="Change"):
        write(self.root, files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


def project(root, *models, config=IREE_AND_ORT):
    """Write these models and a config under root."""
    write(root, {"abreast.toml": config})
    for files in models:
        write(root, files)
    return root


def benchmark(root, toml, config=IREE_AND_ORT, target="cpu", **files):
    """The first benchmark of a project with this one model."""
    return listing.benchmarks(project(root, model("m", toml, **files), config=config), [target], [], [])[0]


def fetch(benchmark, to_run=True):
    """What the stage `fetch` gives."""
    with lone_side(benchmark.root, Config(), benchmark.engine) as side:
        return stages.fetch(benchmark, StepBuilder(benchmark, side), to_run)


def run(home, head, base=None, *, engine="command", target="cpu", mode="measure", **request):
    """Run one job for real, in this process. Gives its results, which are also in home/results.json.

    A side is a folder, or files to write under home/head or home/base. Files with no config get one for `engine`.
    """
    sides = {}
    for name, side in (("head", head), ("base", base)):
        if isinstance(side, dict):
            sides[name] = Checkout.at(write(home / name, config(engine) | side))
        elif side is not None:
            sides[name] = Checkout.at(side)
    return run_target(RunRequest(target, out=home / "results.json", mode=mode, **sides, **request))


def by_name(results):
    """Each benchmark's result, by its id less the target and an unnamed case."""
    found = {}
    for result in results.benchmarks:
        parts = [part for part in result.id.split("/") if part not in ("default", results.target)]
        found["/".join(parts)] = result
    return found


def heads(results):
    """Head's outcomes, named as in `by_name`."""
    return {name: result.head for name, result in by_name(results).items()}


def verdicts(results, metric):
    return {row.model: row.verdict for row in judge([results]).rows if row.metric == metric}


def passed(outcome):
    assert outcome.status == "passed", f"{outcome.message}\n{outcome.log}"
    return outcome


def assert_matches(result, outputs=1):
    assert passed(result.head).checked.compared == outputs


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
