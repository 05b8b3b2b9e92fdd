"""Checkouts of `command` models, which need no engine, and the command line over them."""

import json
import resource
import subprocess
import sys

from abreast.schema.results import read_results
from tests.support import abreast, write

CONFIG = 'suites = ["models"]\n[targets.cpu]\nengine = "command"\nbudget = 0.01\n'
RESULTS = 'results = "out.json"\n'


def driver(name, script="true", toml=""):
    return {
        f"models/{name}/model.toml": f'command = ["sh", "models/{name}/run.sh"]\n{toml}\n',
        f"models/{name}/run.sh": script,
    }


def writes(**figures):
    listed = [{"name": name, "unit": "ms", "value": value} for name, value in figures.items()]
    return f"echo '{json.dumps(listed)}' > out.json\n"


def checkouts(home, head, base):
    """The arguments of `abreast run` for these files."""
    args = ["run", "--target", "cpu", "--out", home / "results.json"]
    for name, files in (("head", head), ("base", base)):
        if files is not None:
            args += [f"--{name}", write(home / name, {"abreast.toml": CONFIG, **files})]
    return args


def run(home, head, base=None, *args, status=0):
    abreast(*checkouts(home, head, base), *args, status=status)
    return read_results(home / "results.json")


def by_name(results):
    return {result.id.removesuffix("/cpu").removesuffix("/default"): result for result in results.benchmarks}


def with_files_of_at_most(size, *args, cwd=None):
    """The limit makes a write fail part of the way through, as a full disk does."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "abreast", *map(str, args)],
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
