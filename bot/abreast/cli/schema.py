import json

import click

from abreast.schema.json_schema import KINDS, json_schema


@click.command()
@click.argument("kind", type=click.Choice(list(KINDS)))
def command(kind: str) -> None:
    """Print a file's JSON Schema. The file is abreast.toml, model.toml, a plan, results or a JSON report."""
    click.echo(json.dumps(json_schema(kind), indent=2))
