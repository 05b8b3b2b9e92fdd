"""The first-parent commits that history follows, and the repository's address on the web."""

import os
import re
from typing import NamedTuple

from abreast.git import Repository


class Commit(NamedTuple):
    id: str
    date: str
    subject: str


def first_parents(repository: Repository, ref: str, *limits: str) -> list[Commit]:
    """`ref` and its first-parent ancestors within git's `limits`, oldest first by ancestry and not by date."""
    options = ["--first-parent", "--reverse", "--no-show-signature", "--encoding=UTF-8", "-z", "--format=%H %cs %s"]
    log = repository.raw("log", *options, *limits, repository.resolve(ref), "--").decode(errors="replace")
    return [Commit(*entry.split(" ", 2)) for entry in log.split("\0") if entry]


def shallow_hint(repository: Repository) -> str:
    """A sentence to add where commits seem to be missing, if the clone may be why."""
    if repository.run("rev-parse", "--is-shallow-repository") != "true":
        return ""
    return " This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."


def web_address(repository: Repository) -> str | None:
    """The repository's page, to which `/commit/ID` can be added. It never holds the remote's credentials."""
    server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    if server and name:
        return f"{server}/{name}"
    remote = repository.ask("config", "--get", "remote.origin.url") or ""
    path = r"([\w./-]+?)(?:\.git)?/?"
    if found := re.fullmatch(rf"(https?)://(?:[^/]*@)?([\w.:-]+)/{path}", remote):
        return f"{found[1]}://{found[2]}/{found[3]}"
    if found := re.fullmatch(rf"(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/]){path}", remote):
        return f"https://{found[1]}/{found[2]}"
    return None
