from collections.abc import Sequence
from pathlib import Path

import click

from abreast import terminal
from abreast.cli._shared import paths
from abreast.commands import goldens
from abreast.schema.files import json_files
from abreast.schema.results import read_results


@click.group("goldens")
def command() -> None:
    """Keep goldens and xfails up to date."""


@command.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    type=click.Choice(goldens.METRICS),
    help=f"Write only these goldens. By default: {', '.join(goldens.USUAL_METRICS)}, and any that a model has.",
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
def update(results: Sequence[Path], metrics: Sequence[str], dry_run: bool) -> None:
    """Rewrite goldens and xfails from head's side of RESULTS. Comments stay."""
    found = goldens.plan_update(paths.root(), [read_results(file) for file in json_files(results)], metrics)
    if not dry_run:
        found.write()
    for note in found.notes:
        terminal.log(f"Left alone: {note}")
    click.echo(terminal.inert("\n".join(found.changes) or "Nothing to change.").encode())
