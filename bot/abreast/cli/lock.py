from collections.abc import Sequence

import click

from abreast import cache, terminal
from abreast.cli._shared import paths, running
from abreast.commands.locking import lock


@click.command()
@click.option("--target", "targets", multiple=True, help="Only the files of this target or preset.")
@running.models
@click.option("--update", is_flag=True, help="Look again at the URLs that are locked already.")
def command(targets: Sequence[str], models: Sequence[str], update: bool) -> None:
    """Record in abreast.lock the digest of each URL that has none."""
    changes = 0
    with cache.scratch():
        for change in lock(paths.root(), targets, models, update):
            click.echo(terminal.inert(change))
            changes += 1
    if not changes:
        click.echo("Nothing to change.")
