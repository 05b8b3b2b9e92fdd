"""A working tree as a commit in a clone. Nothing is written to the repository that it is taken from."""

import os
import shutil
from pathlib import Path

from abreast.git import IDENTITY, SUBMODULE, Repository

# What a repository's own config may hold that it takes to reach its remote.
_ACCESS = r"^(http\.|credential\.|core\.sshcommand$)"
_FETCH = ("fetch", "--quiet", "--prune", "--no-tags", "--no-auto-gc", "--update-shallow", "--no-recurse-submodules")


def snapshot(source: Repository, folder: Path) -> Repository:
    """Check out what git would commit, with untracked files and with the same of every repository inside.

    The clone's HEAD is the source's own if nothing differs.
    """
    clone = source.clone_to(folder)
    _share_remote(source, clone)
    index = _Index(source, folder.resolve() / ".git")
    index.trust_no_promises()
    for path in index.inner_repositories():
        inner = snapshot(Repository(source.root / path), folder / path)
        index.pin(path, inner.resolve("HEAD"))
    index.git("add", "--all")
    tree = index.git("write-tree")
    commit = source.find("HEAD")
    if commit is None or tree != source.run("rev-parse", "HEAD^{tree}"):
        parent = ["-p", commit] if commit else []
        commit = clone.run("commit-tree", "--no-gpg-sign", *parent, "-m", "Working tree", tree, env=IDENTITY)
    clone.check_out(commit, source)
    return clone


def _share_remote(source: Repository, clone: Repository) -> None:
    """The clone fetches history in the source's place, and so needs its access and what it last fetched."""
    settings = source.ask("config", "--local", "--null", "--get-regexp", _ACCESS) or ""
    for setting in settings.split("\0")[:-1]:
        key, has_value, value = setting.partition("\n")
        clone.run("config", "--add", "--", key, value if has_value else "true")
    clone.run(*_FETCH, str(source.root.resolve()), "+refs/remotes/origin/*:refs/remotes/origin/*")


class _Index:
    """A copy of the source's index. Git works in the source, with its settings, but writes into the clone."""

    def __init__(self, source: Repository, git_folder: Path) -> None:
        self._source = source
        self._variables = {
            "GIT_INDEX_FILE": str(git_folder / "snapshot-index"),
            "GIT_OBJECT_DIRECTORY": str(git_folder / "objects"),
        }
        # Each of these features would keep files in the source's .git.
        settings = {"core.splitIndex": "false", "core.fsmonitor": "", "lfs.storage": str(git_folder / "lfs")}
        settings["core.looseCompression"] = settings["pack.compression"] = "0"  # The objects last for one run.
        settings["core.sparseCheckout"] = "false"  # Else git refuses a new file outside the sparse folders.
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(settings.items(), first):
            self._variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        self._variables["GIT_CONFIG_COUNT"] = str(first + len(settings))
        original = source.root / source.run("rev-parse", "--git-path", "index")
        if original.exists():
            shutil.copy2(original, self._variables["GIT_INDEX_FILE"])

    def git(self, *args: str, stdin: bytes = b"") -> str:
        return self._source.run(*args, stdin=stdin, env=self._variables)

    def trust_no_promises(self) -> None:
        """Git does not look at a file marked assume-unchanged or skip-worktree, but the user sees its edits."""
        assumed, skipped = [], []
        for entry in self._listed("-v"):
            tag, path = entry.split(" ", 1)
            if tag.islower():
                assumed.append(path)
            if tag in "Ss" and os.path.lexists(self._source.root / path):  # Else a sparse checkout left it out.
                skipped.append(path)
        for option, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if paths:
                self.git("update-index", option, "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))

    def inner_repositories(self) -> list[str]:
        """The submodules that are checked out, and repositories that are not added yet."""
        untracked = [path[:-1] for path in self._listed("--others", "--exclude-standard") if path.endswith("/")]
        paths = [*self._source.paths_of_mode(SUBMODULE, self._variables), *untracked]
        root = self._source.root
        return [path for path in paths if (root / path / ".git").exists() and not (root / path).is_symlink()]

    def pin(self, path: str, commit: str) -> None:
        self.git("update-index", "--add", "--replace", "--cacheinfo", SUBMODULE, commit, path)
        self.git("update-index", "--assume-unchanged", "--", path)  # Else `git add` would put its HEAD back.

    def _listed(self, *options: str) -> list[str]:
        return self.git("ls-files", "-z", *options).split("\0")[:-1]
