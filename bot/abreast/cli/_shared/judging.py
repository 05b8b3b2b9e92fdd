"""What `try`, `report` and `compare` share: their options, and how they end."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from abreast import terminal
from abreast.report.render import FORMATS
from abreast.schema.report import Report

F = TypeVar("F", bound=Callable[..., Any])


def options(command: F) -> F:
    for option in [
        click.option("--check", is_flag=True, help="Exit with status 1 if the gate fails."),
        click.option(
            "--against",
            metavar="TARGET|KEY=VALUE",
            help="The target or variant that the full report sets the others beside.",
        ),
        click.option("--format", type=click.Choice(FORMATS), default="comment", show_default=True),
    ]:
        command = option(command)
    return command


def finish(report: Report, text: str, check: bool) -> None:
    click.echo(text.encode(), nl=False)  # UTF-8, whatever the locale.
    if check and not report.passed:
        for reason in report.reasons:
            terminal.log(reason.text)
        raise click.exceptions.Exit(1)
