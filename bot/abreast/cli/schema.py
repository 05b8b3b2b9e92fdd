import json

import click

from abreast.schema.plan import Plan
from abreast.schema.records import Record
from abreast.schema.results import Results
from abreast.schema.settings.config import Config
from abreast.schema.settings.model import Model

_KINDS: dict[str, type[Record]] = {"config": Config, "model": Model, "plan": Plan, "results": Results}


@click.command()
@click.argument("kind", type=click.Choice(list(_KINDS)))
def command(kind: str) -> None:
    """Print a file's JSON Schema. The file is abreast.toml, model.toml, a plan or results."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **_KINDS[kind].model_json_schema()}
    click.echo(json.dumps(schema, indent=2))
