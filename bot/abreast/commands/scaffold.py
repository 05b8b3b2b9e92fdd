"""`abreast init`: the files that take a repository from nothing to a comment."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

from abreast import shipped
from abreast.git import Repository
from abreast.github.client import parse_remote
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_text, write_atomic
from abreast.schema.settings.config import CONFIG_NAME

WORKFLOWS = Path(".github/workflows")
NO_HOME = "YOUR_ORG/abreast"  # No account can have this name, so nobody can answer for it.
HOME_FIX = "Before a pull request, run `abreast init --from OWNER/REPOSITORY@SHA` with abreast's place on GitHub."

_PLACEHOLDER = re.compile(rf"{NO_HOME}(/\.github/workflows/[\w.-]+)@[\w./-]+".encode())
_STARTER = Path(__file__).with_name("starter")
_FIRST_MODEL = Path("benchmarks/dense-layer")
_ALWAYS = ("abreast.yml", "abreast-comment.yml")


@dataclass(frozen=True)
class Home:
    """Where on GitHub abreast's reusable workflows are."""

    repository: str
    ref: str

    @classmethod
    def parse(cls, text: str) -> "Home":
        found = re.fullmatch(r"([\w.-]+/[\w.-]+)@([\w./-]+)", text, re.ASCII)
        if not found:
            raise InputError(
                f'--from cannot be "{text}". Write OWNER/REPOSITORY@REF, with a commit\'s full SHA as REF.'
            )
        return cls(found[1], found[2])


def optional_workflows() -> dict[str, Path]:
    files = sorted(shipped.folder("workflows").glob("abreast-*.yml"))
    return {file.stem.removeprefix("abreast-"): file for file in files if file.name not in _ALWAYS}


def workflow_files(root: Path) -> list[Path]:
    folder = root / WORKFLOWS
    return sorted(path for path in [*folder.glob("*.yml"), *folder.glob("*.yaml")] if path.is_file())


def initialise(folder: Path, home: Home | None, optional: Sequence[str]) -> list[str]:
    """Write the files that are not there yet, and address the callers that lack a home. Returns what to say."""
    repository, offered = Repository.around(folder), optional_workflows()
    for name in optional:
        if name not in offered:
            raise InputError(f'--with cannot be "{name}". {suggestion(name, offered)}')
    home = home or installed_from()
    callers = [*(shipped.folder("workflows") / name for name in _ALWAYS), *(offered[name] for name in optional)]
    branch = _default_branch(repository)

    files = {Path(CONFIG_NAME): read_text(_STARTER / CONFIG_NAME)}
    if not _taken(repository.root / CONFIG_NAME) and not _taken(repository.root / _FIRST_MODEL):
        files |= {_FIRST_MODEL / name: read_text(_STARTER / name) for name in ("model.toml", "model.mlir")}
    files |= {WORKFLOWS / caller.name: _on_branch(read_text(caller), branch) for caller in callers}
    fresh = {path: text for path, text in files.items() if not _taken(repository.root / path)}
    for path in fresh:
        for parent in path.parents:
            if (repository.root / parent).is_file():
                raise InputError(f"{parent} is a file, and {path} needs a folder there. Move it.")
    for path, text in fresh.items():
        write_atomic(repository.root / path, text)

    done = {path: "Wrote" if path in fresh else "Kept " for path in files}
    homeless = [path for path in workflow_files(repository.root) if _PLACEHOLDER.search(path.read_bytes())]
    if home:
        for path in homeless:
            _address(path, home)
            if (caller := path.relative_to(repository.root)) not in fresh:
                done[caller] = "Named abreast's repository in"
    said = [f"{verb} {path.as_posix()}" for path, verb in done.items()]
    said.append("\nNext: commit these, and run `abreast try`.")
    if homeless and not home:
        said.append(f"This abreast did not come from GitHub, so the workflows name {NO_HOME}. {HOME_FIX}")
    said.append("`abreast doctor --create-labels` creates the labels that start benchmarks on a pull request.")
    if others := [name for name, file in offered.items() if not _taken(repository.root / WORKFLOWS / file.name)]:
        said.append(f"More workflows: `abreast init {' '.join(f'--with {name}' for name in others)}`.")
    return said


def installed_from() -> Home | None:
    """The GitHub repository and the commit that this abreast came from, as the installer recorded them."""
    try:
        record = json.loads(metadata.distribution("abreast").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    clone = Repository(Path(unquote(urlparse(url).path)))
    if url.startswith("file:") and (clone.root / ".git").exists():
        url, commit = clone.ask("remote", "get-url", "origin") or "", commit or clone.find("HEAD")
    host, name = parse_remote(url) or ("", "")
    return Home(name, commit) if "github" in host and commit else None


def _address(caller: Path, home: Home) -> None:
    """Every other byte stays, since the file may be the user's own."""
    named = _PLACEHOLDER.sub(rf"{home.repository}\g<1>@{home.ref}".encode(), caller.read_bytes())
    write_atomic(caller.resolve(), named)


def _on_branch(caller: str, branch: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w./-]*", branch):
        branch = json.dumps(branch)
    return caller.replace("branches: [main]", f"branches: [{branch}]")


def _default_branch(repository: Repository) -> str:
    if remote := repository.ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    usual = (name for name in ("main", "master") if repository.find(f"refs/heads/{name}"))
    return next(usual, None) or repository.ask("symbolic-ref", "--short", "HEAD") or "main"


def _taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()
