from pathlib import Path

import click

from abreast.actions.publish import publish, read_bundle


@click.command()
@click.argument("results", nargs=-1, type=click.Path(path_type=Path))
@click.option("--plan", type=click.Path(path_type=Path), help="The plan, which says what results are due.")
@click.option(
    "--pull-request", type=click.IntRange(min=1), metavar="NUMBER", help="In Actions, the event's by default."
)
@click.option("--check", is_flag=True, help="Exit with status 1 if the gate fails.")
def command(results: tuple[Path, ...], plan: Path | None, pull_request: int | None, check: bool) -> None:
    """Post the summary as the pull request's one comment.

    RESULTS are files, or folders of them. It needs GITHUB_TOKEN. In GitHub Actions it also writes the full report as
    the job's summary.
    """
    if not publish(read_bundle(results, plan), pull_request).passed and check:
        raise click.exceptions.Exit(1)
