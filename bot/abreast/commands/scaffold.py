"""`abreast init`: the files that take a repository from nothing to a comment."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from abreast import shipped
from abreast.commands import vendoring
from abreast.commands.survey import Start, survey
from abreast.git import Repository
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_text, write_atomic
from abreast.schema.json_schema import json_schema
from abreast.schema.settings.config import CONFIG_NAME
from abreast.schema.settings.model import MODEL_NAME

WORKFLOWS = Path(".github/workflows")
NO_HOME = "YOUR_ORG/abreast"  # No account can have this name, so nobody can answer for it.

_CALL = rf"/\.github/workflows/({'|'.join(vendoring.REUSABLE)})\.yml@[\w./-]+"
_PLACEHOLDER = re.compile(f"{NO_HOME}{_CALL}".encode())
_ELSEWHERE = re.compile(rf"[\w.-]+/[\w.-]*abreast[\w.-]*{_CALL}".encode())
_STARTER = Path(__file__).with_name("starter")
_SCHEMAS = {kind: vendoring.FOLDER / f"{kind}.schema.json" for kind in ("config", "model")}
_ALWAYS = ("abreast.yml", "abreast-commands.yml", "abreast-comment.yml", "abreast-status.yml")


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


def initialise(folder: Path, home: Home | None, optional: Sequence[str], upgrade: bool = False) -> list[str]:
    """Write the files that are not there yet. With `upgrade`, abreast's own are renewed too. Returns what to say."""
    repository, offered = Repository.around(folder), optional_workflows()
    root = repository.root
    for name in optional:
        if name not in offered:
            raise InputError(f'--with cannot be "{name}". {suggestion(name, offered)}')
    start = None if _taken(root / CONFIG_NAME) else survey(repository)
    users = {Path(CONFIG_NAME): b""} | (_first_files(start) if start else {})
    users |= _callers(repository, [offered[name] for name in optional])
    files = {path: content for path, content in users.items() if not _taken(root / path)}
    callers = {path.relative_to(root): path.read_bytes() for path in workflow_files(root)}
    callers |= {path: content for path, content in files.items() if path.parent == WORKFLOWS}
    addressed = {path: _addressed(content, home, upgrade) for path, content in callers.items()}
    files |= {path: content for path, content in addressed.items() if content != callers[path]}
    copy = _copy_of_abreast(root, b"".join(addressed.values()), upgrade)
    schemas = {}
    for kind, path in _SCHEMAS.items():
        if start or (upgrade and _taken(root / path)):
            schemas[path] = f"{json.dumps(json_schema(kind))}\n".encode()
    files |= {path: content for path, content in (copy | schemas).items() if not _has(root / path, content)}
    for path in files:
        for parent in path.parents:
            if (root / parent).is_file():
                raise InputError(f"{parent} is a file, and {path} needs a folder there. Move it.")

    done = dict.fromkeys(users, "Kept ")
    for path, content in files.items():
        done[path] = "Updated" if _taken(root / path) else "Wrote"
        write_atomic((root / path).resolve(), content)
    for wheel in (root / vendoring.FOLDER).glob("abreast-*.whl"):
        if copy and wheel.relative_to(root) not in copy:
            wheel.unlink()
            done[wheel.relative_to(root)] = "Removed"
    said = [f"{verb} {path.as_posix()}" for path, verb in done.items()]
    if start:
        said.append(f"\n{start.remark} The target needs abreast[{','.join(start.extras)}].")
    said.append("\nNext: commit these, and run `abreast try`.")
    said.append("`abreast doctor --create-labels` creates the labels that start benchmarks on a pull request.")
    if others := [name for name, file in offered.items() if not _taken(root / WORKFLOWS / file.name)]:
        said.append(f"More workflows: `abreast init {' '.join(f'--with {name}' for name in others)}`.")
    return said


def _first_files(start: Start) -> dict[Path, bytes]:
    values = {
        "suites": start.suites,
        "python_path": [start.python_path],
        "engine": start.engine,
        "extras": start.extras,
    }
    written = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    files = {Path(CONFIG_NAME): Template(read_text(_STARTER / CONFIG_NAME)).substitute(written)}
    for path, text in start.files.items():
        schema = f"#:schema {'../' * len(path.parent.parts)}{_SCHEMAS['model'].as_posix()}\n"
        files[path] = schema + text if path.name == MODEL_NAME else text
    return {path: text.encode() for path, text in files.items()}


def _callers(repository: Repository, optional: Sequence[Path]) -> dict[Path, bytes]:
    callers = [*(shipped.folder("workflows") / name for name in _ALWAYS), *optional]
    if _main_caller_is_another(repository.root):
        callers = callers[1:]
    branch = _default_branch(repository)
    return {WORKFLOWS / caller.name: _on_branch(read_text(caller), branch).encode() for caller in callers}


def _main_caller_is_another(root: Path) -> bool:
    """A second one would judge every pull request twice."""
    call = re.compile(rb"^\s*uses:.*/\.github/workflows/_?abreast\.yml", re.MULTILINE)
    return any(call.search(file.read_bytes()) for file in workflow_files(root) if file.name != _ALWAYS[0])


def _addressed(caller: bytes, home: Home | None, upgrade: bool) -> bytes:
    """Only the places of abreast's workflows change. Every other byte stays, since the file may be the user's own."""

    def place(call: re.Match[bytes]) -> bytes:
        name = call[1].decode()
        if home:
            return f"{home.repository}/{WORKFLOWS.as_posix()}/{name}.yml@{home.ref}".encode()
        return f"./{WORKFLOWS.as_posix()}/{vendoring.local_name(name)}".encode()

    return (_ELSEWHERE if upgrade else _PLACEHOLDER).sub(place, caller)


def _copy_of_abreast(root: Path, callers: bytes, upgrade: bool) -> dict[Path, bytes]:
    """The wheel, and the reusable workflows that go with it. It is empty if the copy there is to stay as it is."""
    places = {name: WORKFLOWS / vendoring.local_name(name) for name in vendoring.REUSABLE}
    called = [name for name, place in places.items() if f"./{place.as_posix()}".encode() in callers]
    wanted = [name for name, place in places.items() if name in called or name == "plan" or _taken(root / place)]
    if not called or not (upgrade or any(not _taken(root / places[name]) for name in wanted)):
        return {}
    wheel, files = vendoring.files()
    if not upgrade and any(other.name != wheel for other in (root / vendoring.FOLDER).glob("abreast-*.whl")):
        raise InputError(f"{vendoring.FOLDER} holds another version of abreast than this one. Add --upgrade.")
    return files | {places[name]: vendoring.workflow(name, wheel).encode() for name in wanted}


def _has(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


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
