from functools import partial
from pathlib import Path

import click

from abreast.cli._shared.planning import announce_plan
from abreast.github.actions import Trigger, write_outputs
from abreast.github.client import Client

_folder = click.argument("folder", type=click.Path(path_type=Path))


@click.group(hidden=True)
def command() -> None:
    """The steps of abreast's own reusable workflows. They change with those workflows, so call the workflows."""


@command.command()
def plan() -> None:
    """Plan, and find the wheels for the matrix jobs."""
    from abreast.actions import dispatch, wheels

    client = Client.from_environment()
    made = dispatch.plan_run(client, Trigger.from_environment())
    if made.matrix.include and made.checkout and (config := dispatch.config_at(client, made.checkout)):
        made = wheels.with_wheels(client, made, config)
    announce_plan(made)


@command.command()
@click.argument("leg")
@_folder
def fetch(leg: str, folder: Path) -> None:
    """Download what a matrix job needs."""
    from abreast.actions import matrix_job

    matrix_job.fetch(Client.from_environment(), leg, folder)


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
    """Keep the comment up to date while some matrix jobs are still to come, and name those that no runner takes."""
    from abreast.actions.publish import publish
    from abreast.actions.watching import watch

    watched = watch(Client.from_environment(), Trigger.from_environment(), partial(publish, final=False, summary=False))
    write_outputs({"expired": watched.expired or ""})
    if watched.so_far:
        publish(watched.so_far, final=False)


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


@command.command()
@click.argument("workflow")
def obey(workflow: str) -> None:
    """Do what a comment asks."""
    from abreast.actions.commands import obey

    obey(Client.from_environment(), Trigger.from_environment(), workflow)


@command.command()
def answer() -> None:
    """Post what a bisection has found."""
    from abreast.actions.bisecting import answer

    answer(Client.from_environment(), Trigger.from_environment())


@command.command()
def status() -> None:
    """Set the gate's status, and start the commands that have waited for a run."""
    from abreast.actions.status import follow

    follow(Client.from_environment(), Trigger.from_environment())


@command.command()
@click.argument("archive", type=click.Path(path_type=Path))
def site(archive: Path) -> None:
    """Build the dashboard for Pages."""
    from abreast.actions.pages import pack
    from abreast.history.project import Project

    pack(Project.around(Path.cwd(), None), Client.from_environment(), archive)


@command.command()
@click.argument("artifact", type=int)
@click.argument("version")
def deploy(artifact: int, version: str) -> None:
    """Publish the dashboard on Pages."""
    from abreast.github.pages import deploy

    write_outputs({"url": deploy(Client.from_environment(), artifact, version)})
