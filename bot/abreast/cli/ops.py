from pathlib import Path

import click

from abreast import terminal
from abreast.run import operator_trace
from abreast.schema.torch_options import Ops
from abreast.suite import listed_ops


@click.command()
@click.argument("model")
@click.option("--write", is_flag=True, help="List them in the model's file.")
@click.option("--check", is_flag=True, help="Exit with status 1 if the model's file lists others.")
def command(model: str, write: bool, check: bool) -> None:
    """Print the aten operators that a model runs, forward and backward. MODEL is its name or its folder."""
    if write and check:
        raise click.UsageError("Give --write or --check, not both.")
    config, found = operator_trace.find(Path.cwd(), model)
    traced = operator_trace.trace(Path.cwd(), config, found)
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
