"""Git repositories. Nothing here touches a user's working tree, index or refs."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from abreast.schema.errors import InputError, MachineError

_NAME, _EMAIL = "github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com"
IDENTITY = {
    "GIT_AUTHOR_NAME": _NAME,
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": _NAME,
    "GIT_COMMITTER_EMAIL": _EMAIL,
}
SUBMODULE, LINK = "160000", "120000"  # The modes of entries in an index.

# Git sets these for a hook. With them, a command in a scratch clone would act on the user's own repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_CREDENTIALS = re.compile(r"://[^/\s]*@")


class GitError(MachineError):
    pass


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        found = cls(folder).ask("rev-parse", "--show-toplevel")
        if found is None:
            raise InputError(f"{folder.resolve()} is not in a git repository. Run this in one, or `git init` first.")
        return cls(Path(found))

    def raw(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """The bytes that a git command prints."""
        inherited = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
        variables = {**inherited, "GIT_TERMINAL_PROMPT": "0", **(env or {})}
        with Popen(["git", "-C", self.root, *args], stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables) as process:
            try:
                stdout, stderr = process.communicate(stdin)
            finally:
                process.terminate()  # `subprocess.run` would kill an interrupted git, which then leaves its locks.
                process.wait()  # After Ctrl-C, leaving the block does not wait.
        if process.returncode:
            message = _CREDENTIALS.sub("://", stderr.decode(errors="replace").strip())
            raise GitError(f"git {args[0]} failed in {self.root}: {message}")
        return stdout

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """Like `run`, but None if the command fails."""
        try:
            return self.run(*args)
        except GitError:
            return None

    def find(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def resolve(self, ref: str) -> str:
        commit = self.find(ref)
        if commit is None:
            raise InputError(f'"{ref}" is not a commit in {self.root}. Check its spelling, or fetch it.')
        return commit

    def ancestors(self, commit: str, limit: int = -1) -> list[str]:
        """The commit and its first-parent ancestors, nearest first."""
        return self.run("rev-list", "--first-parent", f"--max-count={limit}", commit, "--").split()

    def changed(self, base: str, head: str) -> list[str]:
        names = self.run("diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", base, head, "--")
        return names.split("\0")[:-1]

    def seen_files(self) -> list[str]:
        """Those of the working tree that git does not ignore. A submodule is one file."""
        return self.run("ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")[:-1]

    def paths_of_mode(self, mode: str, env: Mapping[str, str] | None = None) -> dict[str, str]:
        """The paths of the index's submodules or links, each with its object id."""
        found = {}
        for entry in self.run("ls-files", "--stage", "-z", env=env).split("\0"):
            if entry.startswith(f"{mode} "):
                fields, path = entry.split("\t", 1)
                found[path] = fields.split()[1]
        return found

    def clone_to(self, folder: Path) -> "Repository":
        """A clone with no files, which borrows this one's objects. Unlike a worktree, it leaves no trace."""
        self.run("clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", ".", str(folder.resolve()))
        clone = Repository(folder)
        # Git ignores --shared for a shallow repository, and then copies only what the branches hold.
        objects = (self.root / self.run("rev-parse", "--git-path", "objects")).resolve()
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        if origin := self.ask("remote", "get-url", "origin"):
            if origin.startswith("."):
                origin = str((self.root / origin).resolve())
            clone.run("remote", "set-url", "origin", origin)  # For submodules with relative URLs, and for LFS.
        if self.ask("config", "--bool", "remote.origin.promisor") == "true":
            clone.run("config", "remote.origin.promisor", "true")  # It then fetches what a partial clone lacks.
        return clone

    def copy_to(self, folder: Path, commit: str) -> "Repository":
        """Check a commit out in a clone, with its submodules."""
        copy = self.clone_to(folder)
        copy.check_out(commit, self)
        return copy

    def check_out(self, commit: str, source: "Repository") -> None:
        """Fill a new clone of `source`. A submodule that is there already stays as it is."""
        self.run("checkout", "--quiet", "--detach", "--no-recurse-submodules", commit)
        for path, pinned in self.paths_of_mode(SUBMODULE).items():
            if (self.root / path / ".git").exists():
                continue
            local = Repository(source.root / path)
            if (local.root / ".git").exists() and local.find(pinned):
                local.copy_to(self.root / path, pinned)
            elif (self.root / ".gitmodules").exists():
                self.run("submodule", "update", "--quiet", "--init", "--recursive", "--", path)
