"""Whether the callers can reach abreast's reusable workflows, and those can install abreast and use the runners."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.commands import vendoring
from abreast.commands.scaffold import NO_HOME
from abreast.doctor.finding import Finding
from abreast.git import Repository
from abreast.github.client import parse_remote
from abreast.schema.files import read_text
from abreast.schema.settings.config import Config, is_hosted

_FIX = "Run `abreast init --upgrade`, which puts abreast's workflows into this repository."
_WHEEL = re.compile(rf"{re.escape(vendoring.FOLDER.as_posix())}/[\w.+-]+\.whl")
_RUNS_MODELS = re.compile(r"([\w.-]+)/[\w.-]*abreast[\w.-]*/\.github/workflows/(abreast|bisect)\.yml@.*")


def check_sources(config: Config, root: Path, calls: Sequence[tuple[str, str]]) -> Iterator[Finding]:
    """`calls` has each job's file, and what it `uses`."""
    if homeless := dict.fromkeys(file for file, uses in calls if uses.startswith(NO_HOME)):
        yield Finding("error", f"{NO_HOME} is still named in {', '.join(homeless)}. {_FIX}")
    for file, uses in calls:
        if uses.startswith("./.github/workflows/_abreast"):
            yield from _check_the_copy(root, file, uses.removeprefix("./"))
        elif uses.startswith(NO_HOME):
            continue
        elif re.search(r"abreast.*@", uses) and not re.search(r"@[0-9a-f]{40}$", uses):
            yield Finding("warning", f"{file}: a tag or a branch can move. Pin {uses} by a commit's full SHA.")
        if found := _RUNS_MODELS.fullmatch(uses):
            yield from _check_the_owner(config, root, file, found[1])


def _check_the_copy(root: Path, caller: str, reusable: str) -> Iterator[Finding]:
    if not (root / reusable).is_file():
        yield Finding("error", f"{caller} calls {reusable}, which is not there. {_FIX}")
        return
    for wheel in sorted(set(_WHEEL.findall(read_text(root / reusable)))):
        if not (root / wheel).is_file():
            yield Finding("error", f"{reusable} installs {wheel}, which is not there. {_FIX}")
        elif Repository(root).ask("check-ignore", "--", wheel):
            yield Finding("error", f"git ignores {wheel}, so no job could install it. Run `git add --force` on it.")


def _check_the_owner(config: Config, root: Path, file: str, owner: str) -> Iterator[Finding]:
    added = [labels for labels in (config.comp_stats_runs_on, *config.runner_envs.values()) if labels]
    if all(is_hosted(labels) for labels in (*(target.runs_on for target in config.targets.values()), *added)):
        return
    _, own = parse_remote(Repository(root).ask("remote", "get-url", "origin") or "") or ("", "")
    why = f"{file} calls a workflow of {owner}'s, and GitHub gives it only {owner}'s self-hosted runners."
    if not own:
        yield Finding("warning", f"{why} If this repository has another owner, its jobs will never start. {_FIX}")
    elif own.partition("/")[0].lower() != owner.lower():
        yield Finding("error", f"{why} Jobs for yours would never start. {_FIX}")
