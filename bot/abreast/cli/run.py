from pathlib import Path
from typing import Any, get_args

import click

from abreast.actions.leg import has_failures, run_leg
from abreast.cli._shared import running
from abreast.run.request import RunRequest
from abreast.schema.plan import read_plan
from abreast.schema.records import Mode
from abreast.sides.checkout import Checkout

_PATH = click.Path(path_type=Path)


@click.command()
@click.option("--target", required=True, help="A target of abreast.toml.")
@click.option("--base", type=_PATH, metavar="DIR", help="The checkout to compare with.")
@click.option(
    "--head", type=_PATH, metavar="DIR", default=".", help="The checkout under test; by default, this folder."
)
@click.option("--base-wheels", type=_PATH, metavar="DIR", help="Wheels to install for base.")
@click.option("--head-wheels", type=_PATH, metavar="DIR", help="Wheels to install for head.")
@running.models
@click.option("--mode", type=click.Choice(get_args(Mode)), default="measure", show_default=True, help="How far to go.")
@click.option("--shard", metavar="I/N", default="1/1", help="Run the I-th of N balanced parts.")
@click.option("--plan", type=_PATH, metavar="FILE", help="The plan that this job is part of.")
@running.settings
@running.time_identical
@click.option(
    "--accept-change",
    "accepted_changes",
    multiple=True,
    metavar="GLOB",
    help="Benchmarks or targets whose outputs may differ from base's.",
)
@click.option("--out", type=_PATH, metavar="FILE", required=True, help="Where the results go.")
def command(
    base: Path | None, head: Path, base_wheels: Path | None, head_wheels: Path | None, plan: Path | None, **rest: Any
) -> None:
    """Validate and time one target's models: one matrix job."""
    request = RunRequest(
        head=Checkout.at(head, head_wheels),
        base=Checkout.at(base, base_wheels) if base else None,
        explain="findings",
        **rest,
    )
    if has_failures(run_leg(request, read_plan(plan) if plan else None)):
        raise click.exceptions.Exit(1)
