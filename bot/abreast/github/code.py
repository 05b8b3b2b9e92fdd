"""Commits, files and pull requests, read through the API so that planning checks nothing out."""

import base64
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from abreast.github import actions
from abreast.github.client import Client, ForbiddenError
from abreast.github.payloads import ChangedFile, PullRequest, RemoteCommit, WorkflowRun
from abreast.schema.errors import InputError

_MAX_FILES_COMPARED = 300  # The most files that a comparison lists.
_LOGIN = re.compile(r"[\w-]{1,100}(\[bot\])?", re.ASCII)  # A fork's plan may name anything as an approver.


def commit(client: Client, ref: str) -> RemoteCommit:
    found = client.find("/commits", sha=ref, per_page=1)
    if not found:
        raise InputError(f'"{ref[:100]}" is not a branch, tag or commit of {client.repository}. Check its spelling.')
    return RemoteCommit.of(found[0])


def ancestors(client: Client, sha: str) -> Iterator[str]:
    """The commit and its first-parent ancestors, nearest first."""
    parents: dict[str, str | None] = {}
    current: str | None = sha
    while current:
        yield current
        if current not in parents:
            for listed in map(RemoteCommit.of, client.get("/commits", sha=current)):
                parents[listed.sha] = listed.first_parent
        current = parents[current]


def merge_base(client: Client, base: str, head: str) -> str:
    comparison = client.get(_compare_path(base, head), per_page=1)
    return RemoteCommit.of(comparison["merge_base_commit"]).sha


def is_ancestor(client: Client, sha: str, of: str) -> bool:
    return merge_base(client, of, sha) == sha


def is_branch_or_tag(client: Client, name: str) -> bool:
    places = [name.removeprefix("refs/")] if name.startswith(("refs/heads/", "refs/tags/")) else []
    places += [f"heads/{name}", f"tags/{name}"]
    return any(client.find(f"/git/ref/{quote(place, safe='')}") for place in places)


def file_at(client: Client, sha: str, path: str) -> bytes | None:
    found = client.find(f"/contents/{quote(path)}", ref=sha)
    if found is None:
        return None
    if not isinstance(found, dict) or found.get("encoding") != "base64":
        raise InputError(f"{path}: at {sha[:7]} it is not a plain file of less than 1 MB. Make it one.")
    return base64.b64decode(found["content"])


def pull_request(client: Client, number: int) -> PullRequest:
    found = client.find(f"/pulls/{number}")
    if found is None:
        raise InputError(f"{client.repository} has no pull request {number}. Check the number.")
    return PullRequest.of(found)


def pull_requests_of(client: Client, run: WorkflowRun) -> list[PullRequest]:
    """The open pull requests whose head the run ran on. A run's own list of them is empty for a fork."""
    if not (run.head_repository and run.head_branch):
        return []
    owner = run.head_repository.full_name.partition("/")[0]
    found = map(PullRequest.of, client.pages("/pulls", state="open", head=f"{owner}:{run.head_branch}"))
    return [pull for pull in found if pull.head.sha == run.head_sha]


def changed_by(client: Client, pull: PullRequest) -> tuple[list[str], bool]:
    """The changed paths, and whether there are more than GitHub lists."""
    files = list(client.pages(f"/pulls/{pull.number}/files"))
    return _paths(files), len(files) < pull.changed_files


def changed_between(client: Client, base: str, head: str) -> tuple[list[str], bool]:
    files = client.get(_compare_path(base, head), per_page=1).get("files", [])
    return _paths(files), len(files) >= _MAX_FILES_COMPARED


def can_write(client: Client, login: str) -> bool:
    """GitHub reports the role maintain as `write`, and triage as `read`. A refused request counts as no."""
    if not _LOGIN.fullmatch(login):
        return False
    try:
        found = client.find(f"/collaborators/{quote(login)}/permission")
    except ForbiddenError as error:
        actions.annotate("warning", f"{login} counts as having no write access, as it cannot be looked up. {error}")
        return False
    return isinstance(found, dict) and found["permission"] in ("admin", "write")


def _compare_path(base: str, head: str) -> str:
    return f"/compare/{quote(base, safe='')}...{quote(head, safe='')}"


def _paths(files: Iterable[object]) -> list[str]:
    paths: list[str] = []
    for file in map(ChangedFile.of, files):
        paths += filter(None, [file.filename, file.previous_filename])
    return paths
