"""`abreast history`."""

import json
import sys
from collections.abc import Callable
from datetime import date, timedelta
from functools import wraps
from pathlib import Path
from typing import Any

import click

from abreast import terminal
from abreast.history.digest import digest
from abreast.history.project import Project
from abreast.history.reader import HistoryFilter
from abreast.history.store import FOLDER_VARIABLE
from abreast.history.views import comparison, listing
from abreast.history.views.export import change_rows, figure_rows, write_csv, write_json
from abreast.schema.units import Better

_folder = click.option(
    "--folder",
    type=click.Path(path_type=Path, file_okay=False),
    envvar=FOLDER_VARIABLE,
    show_envvar=True,
    help="History is in this folder, not on the data branch.",
)


def _reads_history(function: Callable[..., None]) -> Callable[..., None]:
    """The options that choose a history and a part of it. The function gets the project in their place."""

    @click.option("--model", "models", multiple=True, metavar="GLOB", help="Only these models or benchmarks.")
    @click.option("--target", "targets", multiple=True, metavar="NAME", help="Only this target.")
    @click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Only this metric, such as latency.")
    @click.option("--ref", default="HEAD", show_default=True, metavar="REF", help="Follow this commit's first parents.")
    @_folder
    @wraps(function)
    def with_project(folder: Path | None, **options: Any) -> None:
        history_filter = HistoryFilter(**{name: options.pop(name) for name in ("ref", "models", "targets", "metrics")})
        function(Project.around(Path.cwd(), folder, history_filter), **options)

    return with_project


@click.group()
def command() -> None:
    """Store results, and see what main has done over time."""


@command.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@_folder
@click.option("--push", is_flag=True, help="Store on the data branch of the remote origin.")
@click.option("--commit", metavar="REF", help="The commit that was measured, if the files do not say.")
@click.option("--hardware", metavar="NAME", help="What they ran on, in place of what the files say.")
@click.option("--better", type=click.Choice(["lower", "higher"]), help="For figures whose unit does not tell.")
def add(
    results: tuple[Path, ...],
    folder: Path | None,
    push: bool,
    commit: str | None,
    hardware: str | None,
    better: Better | None,
) -> None:
    """Store result files, or folders of them: abreast's or another tool's."""
    from abreast.actions.ingest import ingest_files

    if push == bool(folder):
        raise click.UsageError(f"Give either --push for the data branch, or --folder (or {FOLDER_VARIABLE}).")
    click.echo(ingest_files(Project.around(Path.cwd(), folder), results, commit, hardware, better))


@command.command("list")
@_reads_history
def list_(project: Project) -> None:
    """List every series with its latest figure and its noise."""
    click.echo(listing.series_table(project.require_history()))


@command.command()
@_reads_history
@click.option("--last", default=20, show_default=True, type=click.IntRange(min=1), help="How many commits to show.")
def show(project: Project, last: int) -> None:
    """Show series commit by commit."""
    history = project.require_history()
    click.echo("\n\n".join(listing.points_table(history, series, last) for series in history.series))


@command.command()
@_reads_history
@click.option("--format", "form", type=click.Choice(["csv", "json"]), default="csv", show_default=True)
def export(project: Project, form: str) -> None:
    """Print every stored figure."""
    write = write_csv if form == "csv" else write_json
    write(figure_rows(project.reader()), sys.stdout)


@command.command()
@_reads_history
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
def changes(project: Project, form: str) -> None:
    """Find steps and slow drift, newest first."""
    history = project.require_history()
    if form == "json":
        write_json(change_rows(history), sys.stdout)
    else:
        click.echo(listing.changes_table(history))


@command.command()
@click.argument("base")
@click.argument("head", required=False)
@_reads_history
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
def compare(project: Project, base: str, head: str | None, form: str) -> None:
    """Compare two commits, given as BASE HEAD or BASE..HEAD. HEAD is --ref by default."""
    if head is None:
        base, _, head = base.partition("..")
    start, end = project.repository.resolve(base), project.repository.resolve(head or project.filter.ref)
    found = project.compare(start, end)
    if form == "json":
        click.echo(terminal.inert_json(json.dumps(comparison.as_data(found, start, end), indent=2)))
    else:
        click.echo(comparison.as_text(found, start, end))


@command.command("digest")
@_reads_history
@click.option("--days", default=7, show_default=True, type=click.IntRange(1, 36500), help="How far back to look.")
def digest_(project: Project, days: int) -> None:
    """List the regressions that are new, still open or mended, as Markdown."""
    click.echo(digest(project.require_history(), date.today() - timedelta(days)))


@command.command()
@_reads_history
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder for the site.")
def dashboard(project: Project, out: Path) -> None:
    """Build the static site. It opens from disk, or from any web server."""
    from abreast.history.views.dashboard import write_site

    write_site(project.reader().history(), out, project.name, project.web_address)
    click.echo(out / "index.html")


@command.command()
@_reads_history
def issues(project: Project) -> None:
    """Keep one GitHub issue for each recent regression, and post the weekly digest if it is on."""
    from abreast.actions.findings import keep_issues

    for line in keep_issues(project):
        click.echo(line)
