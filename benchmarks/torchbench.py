"""What becomes of each of TorchBench's models, from a real checkout, in inference and in training on the CPU.

python -m benchmarks.torchbench CHECKOUT [GLOB ...]

Run it in an environment that has TorchBench's packages. A model whose install.py fetches data is left out, and Hugging
Face is not asked. As in TorchBench's own tests, the batch is small where a model allows that.
"""

import os
import re
import tempfile
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import click
import tomlkit

from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.results import Outcome
from abreast.sides.checkout import Checkout
from benchmarks.verdicts.tables import table

_DOWNLOAD = "needs a download"
_OFFLINE = re.compile(r"URLError|ConnectionError|LocalEntryNotFound|offline|couldn't connect|HUB_TOKEN|coco2017")
_OWN_BATCH = ("basic_gnn_", "tts_angular")


def fate(outcome: Outcome) -> str:
    message = outcome.message or ""
    if outcome.status == "passed":
        return "passes"
    if _OFFLINE.search(message):
        return _DOWNLOAD
    if missing := re.search(r"No module named '(\w+)", message):
        return f"lacks {missing[1]}"
    return f"{outcome.status}: {message.partition(chr(10))[0][:120]}"


def _text(file: Path) -> str:
    return file.read_text() if file.exists() else ""


@click.command()
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("globs", nargs=-1)
def main(checkout: Path, globs: tuple[str, ...]) -> None:
    suite = checkout / "torchbenchmark" / "models"
    folders = [file.parent for file in sorted(suite.glob("*/__init__.py"))]
    folders = [folder for folder in folders if any(fnmatchcase(folder.name, glob) for glob in globs or ["*"])]
    fates: dict[str, list[str]] = defaultdict(list)
    models = {}
    for folder in folders:
        if "checkout_s3_data" in _text(folder / "install.py"):
            fates[folder.name] = [_DOWNLOAD] * 2
        elif folder.name.startswith(_OWN_BATCH) or "ALLOW_CUSTOMIZE_BSIZE = False" in _text(folder / "__init__.py"):
            models[folder.name] = {}
        else:
            models[folder.name] = {"batch-size": 2}
    target = {"engine": "torch", "mode": ["inference", "training"], "models": list(models), "timeout": 300}
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        config = {"suites": [str(suite)], "targets": {"cpu": target}, "models": models}
        (home / "abreast.toml").write_text(tomlkit.dumps(config))
        results = run_target(RunRequest("cpu", head=Checkout.at(home), out=home / "results.json", mode="validate"))
    for result in sorted(results.benchmarks, key=lambda result: result.id):
        fates[result.model].append(fate(result.head) if result.head else "did not finish")
    groups = defaultdict(list)
    for model, both in sorted(fates.items()):
        groups[tuple(both)].append(model)
    lines = [[*both, str(len(names)), " ".join(names)] for both, names in groups.items()]
    print(table(["Inference", "Training", "Count", "Models"], lines))


if __name__ == "__main__":
    main()
