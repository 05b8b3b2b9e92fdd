"""`abreast history add`: result files → stored runs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from abreast import terminal
from abreast.formats.read import read_any
from abreast.git import Repository
from abreast.history.project import Project
from abreast.history.summary import left_out, stored_run
from abreast.history.trust import trusted_commit
from abreast.schema.errors import InputError
from abreast.schema.history import COMMIT_PATTERN, StoredRun
from abreast.schema.results import Machine
from abreast.schema.units import Better


def remember(
    project: Project, paths: Sequence[Path], ref: str | None, hardware: str | None, better: Better | None
) -> str:
    """Store every file that can be, and only then complain of the others. Returns a line on what was done."""
    store, repository = project.store, project.repository
    trusted = trusted_commit(os.environ)
    commit = repository.resolve(ref) if ref else None
    runs, problems = [], []
    for path in _files(paths):
        try:
            run = _run_in(path, commit, hardware, better)
            if trusted is not None and not _is_in(repository, trusted, run.commit):
                raise InputError(f"{path}: its commit {run.commit[:7]} is not part of this run's, {trusted[:7]}.")
        except InputError as error:
            problems.append(str(error))
            continue
        if run.benchmarks:
            runs.append(run)
        else:
            terminal.log(f"{path}: no benchmark ran, so there is nothing to store.")
    added = store.add(runs) if runs else 0
    repeats = f" {len(runs) - added} were there already." if added < len(runs) else ""
    outcome = f"Stored {added} of {len(runs) + len(problems)} runs in {store.shelf}.{repeats}"
    if problems:
        raise InputError("\n".join([*problems, outcome]))
    return outcome


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = sorted(path.rglob("*.json")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: it holds no .json file. Give result files, or a folder of them.")
        files += found
    return files


def _run_in(path: Path, commit: str | None, hardware: str | None, better: Better | None) -> StoredRun:
    results = read_any(path, better)
    own = results.head.commit
    if commit and own and not commit.startswith(own):
        raise InputError(f"{path}: it was measured at {own[:7]}, not {commit[:7]}. Leave --commit out.")
    chosen = commit or own or ""
    if not re.fullmatch(COMMIT_PATTERN, chosen):
        raise InputError(f"{path}: it does not say which commit it measured. Give --commit, such as --commit HEAD.")
    for line in left_out(results):
        terminal.log(f"{path}: {line}.")
    return stored_run(results.model_copy(update={"machine": Machine(device=hardware)}) if hardware else results, chosen)


def _is_in(repository: Repository, tip: str, commit: str) -> bool:
    return commit == tip or repository.ask("merge-base", "--is-ancestor", commit, tip) is not None
