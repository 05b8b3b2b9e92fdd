from pathlib import Path
from typing import Any

import click

from abreast.cli._shared import judging, running
from abreast.commands.local import TryRequest, try_here
from abreast.plan.request import PlanRequest
from abreast.report.render import render
from abreast.schema.files import read_text


@click.command("try")
@click.option(
    "--base", metavar="REF", help="Compare with where HEAD left this branch or commit; by default, the main branch."
)
@click.option("--body-file", type=click.Path(path_type=Path), metavar="FILE", help="A pull request's description.")
@click.option("--label", "labels", multiple=True, help="A pull request's label, such as benchmarks:cpu.")
@click.option("--target", "targets", multiple=True, help="A target or preset to time.")
@running.models
@running.settings
@running.time_identical
@click.option(
    "--accept-change",
    multiple=True,
    metavar="GLOB",
    help="Benchmarks or targets whose outputs may differ from base's, that head may lack, or that may have no base.",
)
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the results files here.")
@judging.options
def command(body_file: Path | None, format: str, against: str | None, check: bool, **rest: Any) -> None:
    """Do here what a pull request would, and print the comment.

    Head is the working tree, with its submodules' edits and the ignored files that the config or a model names.
    Asked for nothing, it times the preset `default`. With --target or --model, it leaves out what a pull request
    validates unasked.
    """
    asked = {key: rest.pop(key) for key in ("labels", "targets", "models")}
    report = try_here(Path(), TryRequest(PlanRequest(body=read_text(body_file) if body_file else "", **asked), **rest))
    judging.finish(report, render(report, format, against=against), check)
