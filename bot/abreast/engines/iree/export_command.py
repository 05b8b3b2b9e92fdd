from collections.abc import Sequence
from pathlib import Path

import click

from abreast.cli._shared import paths, running
from abreast.engines.iree.export import export


@click.command("export")
@click.argument("model")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", required=True, help="The new model's folder.")
@click.option("--case", "cases", multiple=True, help="Only this case.")
@running.settings
def command(model: str, out: Path, cases: Sequence[str], settings: Sequence[str]) -> None:
    """Write a model as a folder that needs only IREE.

    The folder has MLIR, weights, inputs and expected outputs. MODEL is the name of a model in this repository's
    suites, or of one that ships with abreast.
    """
    export(paths.root(), model, out, cases, settings)
