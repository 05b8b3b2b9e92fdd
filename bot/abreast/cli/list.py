from collections.abc import Sequence

import click

from abreast import terminal
from abreast.cli._shared import paths, running
from abreast.doctor.patterns import idle_patterns
from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME, read_config
from abreast.suite import listing


@click.command("list")
@click.option("--target", "targets", multiple=True, help="Only this target or preset.")
@running.models
@running.settings
@click.option("--format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(targets: Sequence[str], models: Sequence[str], settings: Sequence[str], format: str) -> None:
    """Show each benchmark, with the flags that it gets.

    It also names each glob that matches nothing.
    """
    root = paths.root()
    survey = listing.survey(root, targets, models, settings)
    for warning in survey.warnings:
        terminal.log(warning)
    for finding in idle_patterns(read_config(root / CONFIG_NAME), root):
        terminal.log(finding.text)
    if survey.errors:
        raise InputError("\n".join(survey.errors))
    found = survey.benchmarks
    click.echo((listing.as_json(found) if format == "json" else terminal.inert(listing.as_text(found))).encode())
