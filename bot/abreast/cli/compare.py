from pathlib import Path

import click

from abreast.cli._shared import judging
from abreast.compare.judge import judge
from abreast.compare.merge_unpaired import combine
from abreast.formats.read import read_any
from abreast.report.render import render
from abreast.schema.plan import Plan
from abreast.schema.settings.config import Config, read_config
from abreast.schema.units import Better


@click.command()
@click.argument("base", type=click.Path(path_type=Path))
@click.argument("head", type=click.Path(path_type=Path))
@click.option("--config", type=click.Path(path_type=Path), help="An abreast.toml to take aliases and the gate from.")
@click.option(
    "--min-effect",
    type=click.FloatRange(0, 1),
    metavar="FRACTION",
    help="The least change that counts. Lone figures are then held to it alone.  [default: 0.05]",
)
@click.option(
    "--better",
    type=click.Choice(["lower", "higher"]),
    help="Which way is better for figures that are neither times nor rates, where the file does not say.",
)
@click.option(
    "--accept-change",
    multiple=True,
    metavar="GLOB",
    help="Benchmarks that head may lack, or that may have no base to be compared with.",
)
@judging.options
def command(
    base: Path,
    head: Path,
    config: Path | None,
    min_effect: float | None,
    better: Better | None,
    accept_change: tuple[str, ...],
    format: str,
    against: str | None,
    check: bool,
) -> None:
    """Compare two results files, abreast's or another tool's.

    It reads asv, Catch2, Criterion, Google Benchmark, hyperfine, iree-benchmark-module, nvbench, optimum-benchmark,
    pytest-benchmark, TorchBench userbenchmark and github-action-benchmark's custom JSON.
    """
    settings = read_config(config) if config else Config()
    results = combine(read_any(base, better), read_any(head, better), settings.aliases, min_effect)
    report = judge([results], Plan(gate=settings.gate, accepted_changes=list(accept_change)))
    judging.finish(report, render(report, format, against=against), check)
