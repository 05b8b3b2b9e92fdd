from collections.abc import Sequence

import click

from abreast import terminal
from abreast.cli import _paths, _running
from abreast.suite import listing


@click.command("list")
@click.option("--target", "targets", multiple=True, help="Only this target or preset.")
@_running.models
@_running.settings
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(targets: Sequence[str], models: Sequence[str], settings: Sequence[str], format: str) -> None:
    """Show each benchmark, with the flags that it gets."""
    found = listing.benchmarks(_paths.root(), targets, models, settings)
    click.echo((listing.as_json(found) if format == "json" else terminal.inert(listing.as_text(found))).encode())
