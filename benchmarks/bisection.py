"""How often `abreast bisect` finds one planted +5% commit among 32, by real measurement on ONNX Runtime."""

import os
import random
import tempfile
import time
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import click
import onnx

from abreast.bisect.task import Question, bisect
from abreast.git import IDENTITY, Repository
from abreast.schema.errors import InputError
from abreast.sides import machine
from benchmarks.verdicts import networks

COMMITS = 32
MORE_BLOCKS = 5


def planted_line(root: Path, culprit: int) -> Repository:
    """Every commit changes the model's bytes, so that no comparison is skipped as identical."""
    folder = root / "models" / "net"
    folder.mkdir(parents=True)
    (root / "abreast.toml").write_text('suites = ["models"]\n[targets.cpu]\nengine = "onnxruntime"\nthreads = 1\n')
    (folder / "model.toml").write_text('onnx = "net.onnx"\ncheck = "runs"\n')
    repository = Repository(root)
    repository.run("init", "--quiet")
    for number in range(COMMITS + 1):
        networks.write_onnx(
            folder / "net.onnx", "conv", "onnxruntime", networks.BLOCKS + MORE_BLOCKS * (number >= culprit)
        )
        model = onnx.load(folder / "net.onnx")
        model.doc_string = f"Version {number}"
        onnx.save(model, folder / "net.onnx")
        repository.run("add", "--all")
        repository.run("commit", "--quiet", "--no-gpg-sign", "--no-verify", "-m", f"Version {number}", env=IDENTITY)
    return repository


def trial(root: Path, culprit: int) -> bool:
    repository, log, began = planted_line(root, culprit), StringIO(), time.monotonic()
    try:
        with redirect_stderr(log):
            answer = bisect(repository, Question(f"HEAD~{COMMITS}", "HEAD", "cpu", "net"))
        blamed = [(one.before + 1, one.after) for one in answer.culprits]
        said = "; ".join(f"{one.before + 1} to {one.after}: {one.gap.text}" for one in answer.culprits)
    except InputError as error:
        blamed, said = [], " ".join(str(error).split())
    runs, right = log.getvalue().count("Running "), blamed == [(culprit, culprit)]
    print(f"| {culprit} | {'yes' if right else 'no'} | {runs} | {time.monotonic() - began:.0f} | {said} |", flush=True)
    return right


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Two trials, not ten.")
def main(quick: bool) -> None:
    culprits = random.Random(0).sample(range(1, COMMITS + 1), 2 if quick else 10)
    print(f"{machine.describe().hardware}\n")
    print("| Planted | Found, and nothing else | Runs | Seconds | Blamed |\n|--:|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ABREAST_CACHE"] = str(Path(folder, "cache"))
        found = sum(trial(Path(folder, str(culprit)), culprit) for culprit in culprits)
    print(f"\nFound {found} of {len(culprits)}. The bar is nine in ten.")


if __name__ == "__main__":
    main()
