from functools import partial
from pathlib import Path

import click

from abreast.github.actions import Trigger
from abreast.github.client import Client

_folder = click.argument("folder", type=click.Path(path_type=Path))


@click.group(hidden=True)
def command() -> None:
    """The steps of abreast's own reusable workflows. They change with those workflows, so call the workflows."""


@command.command()
@click.argument("leg")
@_folder
def fetch(leg: str, folder: Path) -> None:
    """Download what a matrix job needs."""
    from abreast.actions import matrix_job

    matrix_job.fetch(Client.from_environment(), Trigger.from_environment().run, leg, Path.cwd(), folder)


@command.command()
@click.argument("leg")
@_folder
def run(leg: str, folder: Path) -> None:
    """Run a matrix job."""
    from abreast.actions import matrix_job
    from abreast.commands.goldens import keep_mended_configs

    has_passed = matrix_job.run(leg, Path.cwd(), folder)
    keep_mended_configs(Path.cwd() / "head", folder / "results.json")
    if not has_passed:
        raise click.exceptions.Exit(1)


@command.command()
def progress() -> None:
    """Keep the comment up to date while some matrix jobs are still to come."""
    from abreast.actions.collect import watch
    from abreast.actions.publish import publish

    show = partial(publish, final=False, summary=False)
    if last := watch(Client.from_environment(), Trigger.from_environment(), show):
        publish(last, final=False)


@command.command()
@_folder
def collect(folder: Path) -> None:
    """Download the plan and every matrix job's results."""
    from abreast.actions.collect import collect, save

    save(collect(Client.from_environment(), Trigger.from_environment()), folder)


@command.command()
def follow_up() -> None:
    """Post the comment for a fork's finished run."""
    from abreast.actions.publish import follow_up

    follow_up(Client.from_environment(), Trigger.from_environment())


@command.command()
def ingest() -> None:
    """Store the results of the run that has just finished."""
    from abreast.actions.ingest import ingest_run

    click.echo(ingest_run(Path.cwd(), Client.from_environment(), Trigger.from_environment()))


@command.command()
@click.argument("target")
def route(target: str) -> None:
    """Say which runner bisects a target."""
    from abreast.actions.route import announce_route

    announce_route(Path.cwd(), target)
