import gc
from pathlib import Path

import click

from abreast.cli._shared import judging
from abreast.compare.judge import judge
from abreast.formats.read import read_any
from abreast.report.render import Links, render
from abreast.schema.files import json_files
from abreast.schema.plan import read_plan


@click.command()
@click.argument("results", nargs=-1, type=click.Path(path_type=Path))
@click.option("--plan", "plan_file", type=click.Path(path_type=Path), help="The plan, which says what results are due.")
@judging.options
def command(results: tuple[Path, ...], plan_file: Path | None, format: str, against: str | None, check: bool) -> None:
    """Judge results, and print the report. RESULTS are files, or folders of them."""
    if not results and plan_file is None:
        raise click.UsageError("Give a results file, as `abreast run --out FILE` writes, or --plan.")
    gc.disable()  # Results hold millions of objects and no cycles. Searching them would double the time.
    plan = read_plan(plan_file) if plan_file else None
    report = judge([read_any(path, pooled=True) for path in json_files(results)], plan)
    links = Links(dashboard=plan.dashboard_url if plan else None)
    judging.finish(report, render(report, format, links, against=against), check)
