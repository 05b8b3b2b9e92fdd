import click

from abreast.cache import places, prune, running
from abreast.report.numbers import quantity

_ALWAYS_SHOWN = ("downloads", "products")


@click.command()
@click.option(
    "--prune-to", metavar="SIZE", help="Remove what was used least recently, until SIZE (as in 20GB) is left."
)
def command(prune_to: str | None) -> None:
    """Show what the cache holds, or prune it. It is safe while jobs run.

    Jobs keep the cache under ABREAST_CACHE_SIZE by themselves.
    """
    root = places.root()
    running.clear_abandoned(root)
    limit = prune.size_limit(root)
    if prune_to is None:
        held = prune.items(root)
    else:
        pruning = prune.prune(root, prune.parse_size(prune_to, "--prune-to"))
        click.echo(f"removed: {_size(pruning.removed)}")
        held = pruning.kept
    click.echo(f"folder: {root}")
    for kind in dict.fromkeys([*_ALWAYS_SHOWN, *sorted(item.kind for item in held)]):
        of_kind = [item for item in held if item.kind == kind]
        click.echo(f"{kind}: {len(of_kind)}, {_size(of_kind)}")
    click.echo(f"total: {_size(held)}")
    click.echo(f"limit: {quantity(limit, 'B')}")


def _size(items: list[prune.Item]) -> str:
    return quantity(sum(item.size for item in items), "B")
