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
from abreast.schema.plan import TRUSTED_EVENTS, Origin, Plan, StoredWheels
from abreast.schema.records import SideName
from abreast.schema.settings.config import CONFIG_NAME, Config, Wheels

MAX_ANCESTORS = 50
MAX_BYTES = 16 << 30


def fetch_wheels(source: Wheels, repository: Repository, commit: str, into: Path) -> str | None:
    """Download the commit's wheels, or else its nearest ancestor's, and then return a note that says so."""
    client = Client.from_environment(repository)
    shallow = repository.run("rev-parse", "--is-shallow-repository") == "true"
    line = code.ancestors(client, commit) if shallow else repository.ancestors(commit, MAX_ANCESTORS + 1)
    return fetch_nearest_wheels(client, source, line, into)


def fetch_nearest_wheels(client: Client, source: Wheels, line: Iterable[str], into: Path) -> str | None:
    found = _nearest(client, source, line)
    unpack(client, found, into)
    return found.note


def with_wheels(client: Client, plan: Plan, config: Config) -> Plan:
    """Each side's artifacts are looked for once, here, and not by every matrix job."""
    assert plan.origin is not None
    found: dict[tuple[Wheels, SideName], StoredWheels] = {}
    planned: dict[str, dict[SideName, StoredWheels]] = {}
    for leg in plan.matrix.include:
        source = config.target(leg.target).wheels or config.wheels
        sides: list[SideName] = ["head", "base"] if plan.base and not leg.history else ["head"]
        for side in sides if source else ():
            assert source is not None
            if (source, side) not in found:
                found[source, side] = _of_side(client, source, plan.origin, plan.base if side == "base" else None)
            planned.setdefault(leg.target, {})[side] = found[source, side]
    return plan.model_copy(update={"wheels": planned})


def _of_side(client: Client, source: Wheels, origin: Origin, base: str | None) -> StoredWheels:
    try:
        return _nearest(client, source, code.ancestors(client, base)) if base else _of_head(client, source, origin)
    except InputError as error:
        return StoredWheels(note=str(error))


def _of_head(client: Client, source: Wheels, origin: Origin) -> StoredWheels:
    """Never an ancestor's, since they would lack the change."""
    numbers = [origin.wheels_run] if origin.wheels_run else [origin.run, *origin.earlier_runs]
    if found := _in_runs(client, source, numbers):
        return found
    if origin.wheels_run:
        raise InputError(f'Run {origin.wheels_run} has no artifact "{source.artifact}". It may have expired.')
    if origin.pull_request or not origin.checkout:
        raise InputError(
            f'{CONFIG_NAME}: wheels: this run has no artifact "{source.artifact}". '
            "Name the job that uploads it in the target's needs, and in those of the job that calls abreast."
        )
    return _nearest(client, source, [origin.checkout])


def _nearest(client: Client, source: Wheels, line: Iterable[str]) -> StoredWheels:
    """`line` is a commit, and then the ancestors that may stand in for it."""
    tried: list[str] = []
    for commit in islice(line, MAX_ANCESTORS + 1):
        if found := _in_runs(client, source, _merged_runs(client, source, commit)):
            if not tried:
                return found
            behind = count(len(tried), "commit")
            note = f"{tried[0][:7]} has no wheels, so those of {commit[:7]}, {behind} earlier, stand in."
            return found.model_copy(update={"note": note})
        tried.append(commit)
    others = ""
    if len(tried) > 1:
        others = f" or the {len(tried) - 1} before it"
    raise InputError(
        f"{CONFIG_NAME}: wheels: no run of {source.workflow} on the merged commit {tried[0][:7]}{others} has the "
        f'artifact "{source.artifact}". Check both names, and that the artifact has not expired.'
    )


def _in_runs(client: Client, source: Wheels, numbers: Iterable[int]) -> StoredWheels | None:
    """In the first of these runs that has the artifact."""
    for number in numbers:
        if found := runs.artifacts(client, number, name=source.artifact):
            return StoredWheels(id=max(each.id for each in found), name=source.artifact)
    return None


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


def unpack(client: Client, stored: StoredWheels, into: Path) -> None:
    if stored.id is None:
        raise InputError(stored.note)
    artifact = WorkflowArtifact(id=stored.id, name=stored.name, size_in_bytes=0)  # The download has the limit too.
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
