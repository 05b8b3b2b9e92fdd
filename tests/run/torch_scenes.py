"""Projects for PyTorch targets, and real runs over them."""

import textwrap

from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from tests.support import write


def config(target, suite="models", engine="torch"):
    return {"abreast.toml": f'suites = ["{suite}"]\n[targets.t]\nengine = "{engine}"\n{textwrap.dedent(target)}\n'}


def module(name, code, toml):
    """A model whose code defines `build`."""
    return {
        f"models/{name}/model.py": f"import torch\nfrom torch import nn\n{textwrap.dedent(code)}",
        f"models/{name}/model.toml": f'torch = "model.py:build"\n{textwrap.dedent(toml)}\n',
    }


def kernel(name, body, version=""):
    code = f"import os, time, torch\ndef {name}_kernel_impl(*args, **kwargs):\n"
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return {f"kernels/{name}/{name}_implementation{version}.py": f"{code}{body}\n"}


def run(home, head, base=None, mode="validate", **request):
    sides = {name: Checkout(write(home / name, files)) for name, files in (("head", head), ("base", base)) if files}
    return run_target(RunRequest("t", out=home / "results.json", mode=mode, **sides, **request))


def heads(results):
    """Head's outcomes, by id less the target and an unnamed case."""
    return {
        one.id.replace("/default/", "/").replace("/t/", "/").removesuffix("/t"): one.head for one in results.benchmarks
    }


def passed(outcome):
    assert outcome.status == "passed", f"{outcome.message}\n{outcome.log}"
    return outcome
