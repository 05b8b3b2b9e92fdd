"""Wheels that a workflow has built, so that a compiler that takes an hour to build is built once."""

import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePosixPath

from abreast import terminal
from abreast.git import Repository
from abreast.github import archives, code, runs
from abreast.github.client import Client, GitHubError
from abreast.github.payloads import WorkflowArtifact
from abreast.report.numbers import count
from abreast.schema.errors import InputError
from abreast.schema.plan import TRUSTED_EVENTS
from abreast.schema.settings.config import CONFIG_NAME, Wheels

MAX_ANCESTORS = 50
MAX_BYTES = 16 << 30


def fetch_wheels(source: Wheels, repository: Repository, commit: str, into: Path) -> str | None:
    """Download the commit's wheels, or else its nearest ancestor's, and then return a note that says so."""
    client = Client.from_environment(repository)
    shallow = repository.run("rev-parse", "--is-shallow-repository") == "true"
    line = code.ancestors(client, commit) if shallow else repository.ancestors(commit, MAX_ANCESTORS + 1)
    return fetch_nearest_wheels(client, source, line, into)


def fetch_nearest_wheels(client: Client, source: Wheels, line: Iterable[str], into: Path) -> str | None:
    """`line` is a commit, and then the ancestors that may stand in for it."""
    tried: list[str] = []
    for commit in islice(line, MAX_ANCESTORS + 1):
        if fetch_run_wheels(client, source, _merged_runs(client, source, commit), into):
            if not tried:
                return None
            behind = count(len(tried), "commit")
            return f"{tried[0][:7]} has no wheels, so those of {commit[:7]}, {behind} earlier, stand in."
        tried.append(commit)
    others = ""
    if len(tried) > 1:
        others = f" or the {len(tried) - 1} before it"
    raise InputError(
        f"{CONFIG_NAME}: wheels: no run of {source.workflow} on the merged commit {tried[0][:7]}{others} has the "
        f'artifact "{source.artifact}". Check both names, and that the artifact has not expired.'
    )


def fetch_run_wheels(client: Client, source: Wheels, numbers: Iterable[int], into: Path) -> bool:
    """Download from the first of these runs that has the artifact, and say whether one had."""
    for number in numbers:
        if found := runs.artifacts(client, number, name=source.artifact):
            _unpack(client, max(found, key=lambda each: each.id), into)
            return True
    return False


def _merged_runs(client: Client, source: Wheels, commit: str) -> list[int]:
    try:
        found = runs.runs_on(client, PurePosixPath(source.workflow).name, commit)
    except GitHubError as error:
        if error.status != 404:
            raise
        raise InputError(
            f'{CONFIG_NAME}: wheels: {client.repository} has no workflow "{source.workflow}". Give its file\'s name.'
        ) from None
    return [run.id for run in found if run.event in TRUSTED_EVENTS]


def _unpack(client: Client, artifact: WorkflowArtifact, into: Path) -> None:
    with (
        terminal.activity(f"Downloading {artifact.name}"),
        archives.open_artifact(client, artifact, MAX_BYTES) as archive,
    ):
        wheels = [each for each in archive.infolist() if each.filename.endswith(".whl")]
        if not wheels:
            raise InputError("it holds no .whl file. Upload the built wheels in it.")
        into.mkdir(parents=True, exist_ok=True)
        try:
            for wheel in wheels:
                with archive.open(wheel) as packed, (into / PurePosixPath(wheel.filename).name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
        except BaseException:
            shutil.rmtree(into)  # Some of a build's wheels must not pass for all of them.
            raise
