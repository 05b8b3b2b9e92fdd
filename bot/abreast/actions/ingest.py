"""Results → stored runs: from files for `abreast history add`, or from a finished workflow run."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from abreast import terminal
from abreast.formats.read import read_any, result_files
from abreast.git import Repository
from abreast.github.actions import Trigger, inside
from abreast.history.project import Project
from abreast.history.summary import left_out, stored_run
from abreast.schema.errors import InputError
from abreast.schema.history import COMMIT_PATTERN
from abreast.schema.plan import TRUSTED_EVENTS
from abreast.schema.results import Machine, Results
from abreast.schema.units import Better

if TYPE_CHECKING:
    from abreast.github.client import Client


def ingest_files(
    project: Project, paths: Sequence[Path], ref: str | None, hardware: str | None, better: Better | None
) -> str:
    """Returns a line on what was done."""
    trusted = _trusted_commit(Trigger.from_environment()) if inside() else None
    commit = project.repository.resolve(ref) if ref else None

    def read(path: Path) -> Results:
        results = read_any(path, better)
        own = results.head.commit
        if own and results.head.origin == "file" and project.repository.find(own) is None:
            own = None  # Another project's commit, as TorchBench names PyTorch's.
        if commit and own and not commit.startswith(own):
            raise InputError(f"{path}: it was measured at {own[:7]}, not {commit[:7]}. Leave --commit out.")
        head = results.head.model_copy(update={"commit": commit or own})
        machine = Machine(device=hardware) if hardware else results.machine
        return results.model_copy(update={"head": head, "machine": machine})

    return _store(project, {str(path): partial(read, path) for path in result_files(paths)}, trusted)


def ingest_run(checkout: Path, client: "Client", trigger: Trigger) -> str:
    from abreast.actions.bundle import fetch_bundle

    trusted, run = _trusted_commit(trigger), trigger.event.workflow_run
    if run is None:
        raise InputError(f"This step follows a finished run, but the event is {trigger.name}. Use workflow_run.")
    bundle = fetch_bundle(client, run.id)
    if bundle is None or not bundle.results:
        return f"Run {run.id} has no results to store."
    sources = {f"{file.target} {file.mode} {file.shard}": file.model_copy for file in bundle.results}
    return _store(Project.around(checkout, None), sources, trusted)


def _trusted_commit(trigger: Trigger) -> str:
    """The commit whose results this run may store. Token permissions enforce that; this catches a miswired workflow."""
    event, run = trigger.name, trigger.event.workflow_run
    is_anothers = trigger.pull_request or trigger.input("wheels-run")
    if run:
        source = run.head_repository
        own = source is not None and source.full_name == os.environ.get("GITHUB_REPOSITORY")
        if own and run.event in TRUSTED_EVENTS:
            return run.head_sha
        event = run.event
        if not own:
            event += " in a fork"
    elif event in TRUSTED_EVENTS or (event == "workflow_dispatch" and not is_anothers):
        return trigger.commit
    raise InputError(f"Results of {event} are not trusted, so none were stored. Store them on push or schedule.")


def _store(project: Project, sources: Mapping[str, Callable[[], Results]], trusted: str | None) -> str:
    """Store all that can be, and only then complain of the rest."""
    runs, problems = [], []
    for origin, read in sources.items():
        try:
            results = read()
            run = stored_run(results, _commit_of(results, origin, project.repository, trusted))
        except InputError as error:
            problems.append(str(error))
            continue
        if not run.benchmarks and not run.error:
            terminal.log(f"{origin}: no benchmark ran, so there is nothing to store.")
            continue
        for line in left_out(results):
            terminal.log(f"{origin}: {line}.")
        runs.append(run)
    added = project.store.add(runs) if runs else 0
    outcome = f"Stored {added} of {len(sources)} in {project.store.storage}."
    if added < len(runs):
        outcome += f" Already there: {len(runs) - added}."
    if problems:
        raise InputError("\n".join([*problems, outcome]))
    return outcome


def _commit_of(results: Results, origin: str, repository: Repository, trusted: str | None) -> str:
    commit = results.head.commit or ""
    if not re.fullmatch(COMMIT_PATTERN, commit):
        raise InputError(f"{origin}: it names no commit of this repository. Give --commit, such as --commit HEAD.")
    if trusted and commit != trusted and repository.ask("merge-base", "--is-ancestor", commit, trusted) is None:
        raise InputError(f"{origin}: it measured {commit[:7]}, which is not this run's {trusted[:7]} or an ancestor.")
    return commit
