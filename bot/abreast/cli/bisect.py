"""`abreast bisect`."""

from pathlib import Path

import click

from abreast.bisect.task import Question, bisect
from abreast.bisect.text import render
from abreast.git import Repository


@click.command()
@click.option("--good", required=True, metavar="REF", help="A commit from before the change.")
@click.option("--bad", required=True, metavar="REF", help="A later commit that is slower or wrong.")
@click.option("--target", required=True, metavar="NAME", help="The target to run, on this machine.")
@click.option("--model", required=True, metavar="GLOB", help="A model or benchmark. Of several, the worst is traced.")
@click.option("--metric", metavar="NAME", help="Trace this, such as outputs or binary-size, whatever else differs.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set an option on every commit.")
def command(good: str, bad: str, target: str, model: str, metric: str | None, settings: tuple[str, ...]) -> None:
    """Find the commits behind a slowdown or a wrong output.

    Your checkout is left alone. After an interruption, the same command goes on where it stopped.
    """
    question = Question(good, bad, target, model, metric or None, settings)
    click.echo(render(bisect(Repository.around(Path.cwd()), question)))
