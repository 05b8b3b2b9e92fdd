import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click
from click.core import ParameterSource

from abreast.cli._shared.planning import announce_plan, print_plan
from abreast.git import Repository
from abreast.github import actions
from abreast.plan.planner import make_plan
from abreast.plan.request import Event, PlanRequest
from abreast.schema.files import read_text
from abreast.schema.settings.config import CONFIG_NAME, read_config

_FILE = click.Path(path_type=Path)


@click.command()
@click.option("--config", type=_FILE, metavar="FILE", default=CONFIG_NAME, show_default=True)
@click.option("--body-file", type=_FILE, metavar="FILE", help="The pull request's description.")
@click.option("--label", "labels", multiple=True, help="One of its labels.")
@click.option("--changed", multiple=True, metavar="PATH", help="A file that it changes.")
@click.option("--event", type=click.Choice(get_args(Event)), default="pull_request", show_default=True)
@click.option("--title", default="", help="Its title, for rules.")
@click.option("--branch", default="", help="Its branch, for rules.")
@click.pass_context
def command(
    context: click.Context,
    config: Path,
    body_file: Path | None,
    labels: tuple[str, ...],
    changed: tuple[str, ...],
    event: Event,
    title: str,
    branch: str,
) -> None:
    """Print what would run, where and why, as JSON.

    In GitHub Actions and with no option, it plans for the event, and writes the step's outputs.
    """
    if actions.inside() and all(context.get_parameter_source(key) is ParameterSource.DEFAULT for key in context.params):
        _plan_for_the_event()
        return
    body = read_text(body_file) if body_file else ""
    request = PlanRequest(event=event, body=body, labels=labels, changed=changed or None, title=title, branch=branch)
    print_plan(make_plan(read_config(config), replace(request, head=_head_of(config.parent))))


def _head_of(folder: Path) -> str | None:
    """The commit that results must be of, if the config is in git."""
    if shutil.which("git") is None:
        return None
    return Repository(folder).find("HEAD")


def _plan_for_the_event() -> None:
    from abreast.actions import dispatch
    from abreast.github.client import Client

    announce_plan(dispatch.plan_run(Client.from_environment(), actions.Trigger.from_environment()))
