from pathlib import Path

import click

from abreast import terminal
from abreast.cli._shared import paths
from abreast.engines.torch import listed_ops, operator_trace
from abreast.schema.settings.model import Ops


@click.command("ops")
@click.argument("model")
@click.option("--write", is_flag=True, help="List them in the model's file.")
@click.option("--check", is_flag=True, help="Exit with status 1 if the model's file lists others.")
def command(model: str, write: bool, check: bool) -> None:
    """Print the aten operators of a model's two passes. MODEL is its name or its folder."""
    if write and check:
        raise click.UsageError("Give --write or --check, not both.")
    root = Path.cwd() if Path(model).is_dir() else paths.root()
    config, found = operator_trace.find(root, model)
    traced = operator_trace.trace(root, config, found)
    if check:
        if lines := listed_ops.differences(found.model.ops or Ops(), traced):
            click.echo(terminal.inert("\n".join(lines)))
            terminal.log(f"To list what runs: abreast ops {model} --write")
            raise click.exceptions.Exit(1)
        return
    for name in listed_ops.PASSES:
        click.echo("\n  ".join([f"{name}:", *getattr(traced, name)]))
    if write:
        listed_ops.write(listed_ops.file_of(found.folder), traced)
