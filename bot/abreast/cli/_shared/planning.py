"""Showing a plan."""

import click

from abreast import terminal
from abreast.schema.errors import InputError
from abreast.schema.plan import Plan


def print_plan(plan: Plan) -> None:
    click.echo(terminal.inert_json(plan.model_dump_json(indent=2)).encode())


def announce_plan(plan: Plan) -> None:
    """As a step of a workflow."""
    from abreast.actions import dispatch

    print_plan(plan)
    dispatch.announce(plan)
    if plan.error:
        raise click.exceptions.Exit(InputError.exit_status)
