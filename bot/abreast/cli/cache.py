import click

from abreast.cache import places, prune
from abreast.report.numbers import quantity


@click.command()
@click.option(
    "--prune-to", metavar="SIZE", help="Remove what was used least recently, until SIZE (as in 20GB) is left."
)
def command(prune_to: str | None) -> None:
    """Show what the cache holds, or prune it. It is safe while jobs run."""
    if prune_to is not None:
        click.echo(f"removed: {quantity(sum(item.size for item in prune.prune(prune.parse_size(prune_to))), 'B')}")
    held = prune.items()
    click.echo(f"folder: {places.root()}")
    for kind in ("downloads", "products"):
        sizes = [item.size for item in held if item.kind == kind]
        click.echo(f"{kind}: {len(sizes)}, {quantity(sum(sizes), 'B')}")
