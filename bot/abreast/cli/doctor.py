from pathlib import Path

import click

from abreast.doctor.checkup import examine
from abreast.terminal import inert


@click.command()
@click.option("--target", "targets", multiple=True, help="Fail unless this machine can run this target.")
@click.option("--self-test", is_flag=True, help="Prove on the target's device that its verdicts are right.")
@click.option("--create-labels", is_flag=True, help="Create the labels that GitHub lacks. Needs GITHUB_TOKEN.")
def command(targets: tuple[str, ...], self_test: bool, create_labels: bool) -> None:
    """Check the config, the workflows and this machine."""
    examine(Path.cwd(), targets, create_labels, lambda text: click.echo(inert(text)), self_test)
