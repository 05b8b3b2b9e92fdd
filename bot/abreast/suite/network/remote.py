"""A suite that lives in another git repository."""

import re
from functools import cache
from pathlib import Path

from abreast import terminal
from abreast.cache import scratch, store
from abreast.git import GitError, Repository
from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME, GitSuite

_HASH = re.compile("[0-9a-f]{7,64}")


def checkout(suite: GitSuite, root: Path) -> Path:
    """The suite's folder, in the cache."""
    url = str((root / suite.git).resolve()) if suite.git.startswith(".") else suite.git
    commit = _commit(url, suite.rev)
    with scratch() as drafts:
        files = store.obtain(f"suite-{commit}", lambda out: _write(url, commit, out, drafts), drafts).folder
    folder = (files / suite.path).resolve()
    if not folder.is_dir() or not folder.is_relative_to(files):
        raise InputError(f'{CONFIG_NAME}: suites: {suite.git} has no folder "{suite.path}". Correct `path`.')
    return folder


@cache
def _commit(url: str, rev: str) -> str:
    """A branch or tag may have moved, so each run asks, but only once: both sides get the same."""
    if _HASH.fullmatch(rev) and not rev.isdecimal():
        return rev
    listed = Repository(Path()).run("ls-remote", "--", url, rev, f"{rev}^{{}}")
    commits = {}
    for line in listed.splitlines():
        commit, name = line.split("\t")
        commits[name] = commit
    for name in (f"refs/tags/{rev}^{{}}", f"refs/tags/{rev}", f"refs/heads/{rev}", rev):
        if name in commits:
            return commits[name]
    if _HASH.fullmatch(rev):
        return rev
    raise InputError(f'{CONFIG_NAME}: suites: {url} has no branch or tag "{rev}". Correct `rev`.')


def _write(url: str, commit: str, out: Path, drafts: Path) -> store.Made:
    terminal.log(f"Fetching the suite {url} at {commit[:12]}")
    repository = Repository(drafts)
    repository.run("init", "--quiet")
    repository.run("remote", "add", "--", "origin", url)
    try:
        repository.run("fetch", "--quiet", "--depth=1", "origin", commit)
    except GitError:  # A server cannot be asked for a shortened hash, and some refuse any hash.
        repository.run("fetch", "--quiet", "--tags", "origin")
    if repository.find(commit) is None:
        raise InputError(f'{CONFIG_NAME}: suites: {url} has no commit "{commit}". Correct `rev`.')
    repository.run(f"--work-tree={out}", "checkout", "--quiet", commit, "--", ".")
    return store.Made(None)
