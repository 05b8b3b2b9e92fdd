from pathlib import Path

import click

from abreast import terminal
from abreast.cli._shared import paths, running
from abreast.commands.calibration import calibrate
from abreast.sides.checkout import Checkout


@click.command()
@click.option("--target", required=True, help="A target of abreast.toml.")
@running.models
@running.settings
@click.option("--rows", type=click.IntRange(1), default=100, show_default=True, help="Timings in your usual report.")
@click.option("--wheels", type=click.Path(path_type=Path), metavar="DIR", help="Wheels to install on both sides.")
def command(target: str, models: tuple[str, ...], settings: tuple[str, ...], rows: int, wheels: Path | None) -> None:
    """Measure this machine's noise. It times a target against itself, and tells the least change that it can find."""
    click.echo(terminal.inert(calibrate(Checkout.at(paths.root(), wheels), target, models, settings, rows)))
