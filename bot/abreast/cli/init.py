from pathlib import Path

import click

from abreast.commands.scaffold import Home, initialise, optional_workflows


@click.command()
@click.option(
    "--from",
    "home",
    metavar="OWNER/REPOSITORY@REF",
    help="Where abreast's reusable workflows are on GitHub. By default, where this abreast was installed from.",
)
@click.option("--with", "optional", multiple=True, metavar="|".join(optional_workflows()), help="One more workflow.")
def command(home: str | None, optional: tuple[str, ...]) -> None:
    """Write abreast.toml, a first model and the workflows.

    Files that exist are kept. In workflows that still name YOUR_ORG/abreast, only that is filled in.
    """
    click.echo("\n".join(initialise(Path.cwd(), Home.parse(home) if home else None, optional)))
