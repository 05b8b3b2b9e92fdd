from pathlib import Path

import click

from abreast.commands.scaffold import Home, initialise, optional_workflows


@click.command()
@click.option("--upgrade", is_flag=True, help="Renew abreast's own workflows and wheel in the repository.")
@click.option(
    "--from",
    "home",
    metavar="OWNER/REPOSITORY@REF",
    help="Call the workflows in a public copy of abreast on GitHub, and keep no wheel. "
    "For self-hosted runners, it must have the same owner as this repository.",
)
@click.option("--with", "optional", multiple=True, metavar="|".join(optional_workflows()), help="One more workflow.")
def command(upgrade: bool, home: str | None, optional: tuple[str, ...]) -> None:
    """Write abreast.toml, the first models and the workflows.

    The first models are the repository's own, if it has a suite, a PyTorch package, or ONNX or MLIR files. To find
    one in a package, init imports it and tries its modules.

    Your config and your callers are kept. In a caller, only the place of abreast's workflows is ever changed.
    """
    click.echo("\n".join(initialise(Path.cwd(), Home.parse(home) if home else None, optional, upgrade)))
