from pathlib import Path
from typing import Any

import click

from abreast.cli._shared import judging, running
from abreast.commands.local import TryRequest, try_here
from abreast.plan.request import PlanRequest
from abreast.report import pages
from abreast.report.render import render


@click.command()
@click.option("--target", required=True, metavar="NAME", help="The target to run, on this machine.")
@click.option(
    "--model", required=True, metavar="GLOB", help="A model or benchmark. Each one that matches is explained."
)
@click.option(
    "--base", metavar="REF", help="Compare with where HEAD left this branch or commit; by default, the main branch."
)
@running.settings
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep the results and the profiles here.")
@click.option("--format", type=click.Choice(["text", "html", "json"]), default="text", show_default=True)
def command(target: str, model: str, format: str, **rest: Any) -> None:
    """Find the layer that got slower or went wrong.

    Head is the working tree, as for `abreast try`. For a benchmark that has not changed, it shows where the time goes.
    """
    request = TryRequest(PlanRequest(targets=[target], models=[model]), time_identical=True, explain="all", **rest)
    report = try_here(Path(), request)
    judging.finish(report, pages.explanations(report) if format == "text" else render(report, format), check=False)
