"""Showing a plan."""

import click

from abreast.schema.errors import InputError
from abreast.schema.plan import Plan


def print_plan(plan: Plan) -> None:
    # The Actions runner obeys "##[" anywhere in a line of a log.
    click.echo(plan.model_dump_json(indent=2).replace("##[", r"#\u0023[").encode())


def announce_plan(plan: Plan) -> None:
    """As a step of a workflow."""
    from abreast.actions import dispatch

    print_plan(plan)
    dispatch.announce(plan)
    if plan.error:
        raise click.exceptions.Exit(InputError.exit_status)
