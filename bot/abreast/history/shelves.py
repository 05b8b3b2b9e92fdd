"""The two places where history's files lie: a folder, or a branch of the repository's remote."""

import random
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from abreast import terminal
from abreast.git import IDENTITY, GitError, Repository
from abreast.schema.errors import InputError, MachineError
from abreast.schema.files import write_atomic

ROOT = "runs"
REMOTE = "origin"
MAX_FILE_BYTES = 64 << 20

_FETCH = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"]
_BYTES_READ_AT_ONCE = 4 << 20
_RACES_LOST = 100
_REFUSALS = 3


class Shelf(Protocol):
    def names(self) -> list[str]:
        """The path of every file under `ROOT`."""

    def read(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """Each file's content in turn, or None where it cannot be read or is over the limit."""

    def put(self, files: Mapping[str, bytes], message: str) -> list[str]:
        """Store files, each whole or not at all. Returns the names of those that were not there already."""


@dataclass
class Folder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def names(self) -> list[str]:
        found = (self.path / ROOT).glob("*/*/[!.]*")
        return [f"{ROOT}/{'/'.join(path.parts[-3:])}" for path in found]

    def read(self, names: Sequence[str]) -> Iterator[bytes | None]:
        return map(self._content, names)

    def put(self, files: Mapping[str, bytes], message: str) -> list[str]:
        added = [name for name, content in files.items() if self._content(name) != content]
        for name in added:
            write_atomic(self.path / name, files[name])
        return added

    def _content(self, name: str) -> bytes | None:
        path = self.path / name
        try:
            return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES else None
        except OSError:
            return None


@dataclass
class Branch:
    """It is never checked out. The only ref that moves here is the one that `git fetch` would move."""

    repository: Repository
    name: str

    def __str__(self) -> str:
        return f"{REMOTE}/{self.name}"

    def names(self) -> list[str]:
        return list(self._blobs)

    def read(self, names: Sequence[str]) -> Iterator[bytes | None]:
        batch: list[str] = []
        size = 0
        for name in names:
            batch.append(name)
            size += self._blobs[name][1]
            if size >= _BYTES_READ_AT_ONCE:
                yield from self._contents(batch)
                batch, size = [], 0
        yield from self._contents(batch)

    def put(self, files: Mapping[str, bytes], message: str) -> list[str]:
        git = self.repository.run
        blobs = {name: git("hash-object", "-w", "--stdin", stdin=content) for name, content in files.items()}
        tip, refusals = self._fetch(), 0
        for race in range(_RACES_LOST):
            added = {name: blob for name, blob in blobs.items() if not self._holds(tip, name, blob)}
            if not added:
                return []
            commit = self._commit(tip, added, message)
            try:
                git("push", "--quiet", "--no-verify", "--no-follow-tags", REMOTE, f"{commit}:refs/heads/{self.name}")
            except GitError as error:
                time.sleep(random.uniform(0, min(0.1 * 2**race, 2)))
                before, tip = tip, self._fetch()
                refusals = refusals + 1 if tip == before else 0
                if refusals == _REFUSALS:
                    fix = "Nothing stored was lost. Check that this job may push there (`contents: write`)."
                    raise MachineError(f"{self} refused the results. {fix}\n{error}") from None
            else:
                self.__dict__.pop("_blobs", None)
                return list(added)
        raise MachineError(f"{self} kept moving for {_RACES_LOST} tries. Nothing stored was lost. Run this again.")

    @property
    def _tracking(self) -> str:
        return f"refs/remotes/{self}"

    @cached_property
    def _blobs(self) -> dict[str, tuple[str, int]]:
        """Each file's blob and size, at the branch's tip when it was first asked for."""
        try:
            tip = self._fetch()
        except GitError as error:
            # A job that runs a pull request's code keeps no token, but its checkout has brought the branch.
            tip = self.repository.find(self._tracking)
            if tip is None:
                raise
            terminal.log(f"Using {self} as it was last fetched: {error}")
        if tip is None:
            return {}
        self._complete(tip)
        listing = self.repository.run("ls-tree", "-r", "-l", "-z", "--full-tree", tip, f"{ROOT}/")
        entries = [line.split("\t", 1) for line in listing.split("\0")[:-1]]
        return {name: (facts[2], int(facts[3])) for text, name in entries if (facts := text.split())[1] == "blob"}

    def _fetch(self) -> str | None:
        """The remote's tip, with its objects here. None until the first run is stored."""
        git, ref = self.repository, f"refs/heads/{self.name}"
        if git.ask("remote", "get-url", REMOTE) is None:
            raise InputError(f'{git.root} has no remote "{REMOTE}" to keep history on. Add it, or give --folder.')
        heads = [line.split("\t") for line in git.run("ls-remote", REMOTE, ref).splitlines()]
        tip = next((commit for commit, name in heads if name == ref), None)
        if tip is None:
            return None
        if tip != git.find(self._tracking):
            # The fetch itself moves no ref, so neither a neighbour's lock on it nor a stale one can fail it.
            git.run(*_FETCH, "--refmap=", REMOTE, ref)
            git.ask("update-ref", self._tracking, tip)
        if git.ask("cat-file", "-t", f"{tip}:{ROOT}") != "tree":
            raise InputError(f"{self} holds something other than history. Set [history] branch to an unused name.")
        return tip

    def _complete(self, tip: str) -> None:
        """A partial clone would otherwise fetch the files one request at a time."""
        git = self.repository
        if git.ask("config", "--bool", f"remote.{REMOTE}.promisor") != "true":
            return
        objects = git.run("rev-list", "--objects", "--missing=print", git.run("rev-parse", f"{tip}:{ROOT}"))
        if missing := "".join(f"{line[1:]}\n" for line in objects.splitlines() if line.startswith("?")):
            by_id = ["-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--filter=blob:none", "--stdin", REMOTE]
            git.run(*by_id, stdin=missing.encode())

    def _holds(self, tip: str | None, name: str, blob: str) -> bool:
        return tip is not None and self.repository.ask("rev-parse", "--verify", "--quiet", f"{tip}:{name}") == blob

    def _commit(self, tip: str | None, blobs: Mapping[str, str], message: str) -> str:
        git = self.repository.run
        with tempfile.TemporaryDirectory() as folder:
            env = {**IDENTITY, "GIT_INDEX_FILE": str(Path(folder, "index"))}
            git("read-tree", "--no-sparse-checkout", tip or "--empty", env=env)
            entries = "".join(f"100644 {blob}\t{name}\n" for name, blob in blobs.items())
            git("update-index", "--index-info", stdin=entries.encode(), env=env)
            tree = git("write-tree", "--missing-ok", env=env)
        return git("commit-tree", "--no-gpg-sign", *(["-p", tip] if tip else []), "-m", message, tree, env=env)

    def _contents(self, names: Sequence[str]) -> Iterator[bytes | None]:
        blobs = [self._blobs[name] for name in names]
        asked = "".join(f"{blob}\n" for blob, size in blobs if size <= MAX_FILE_BYTES)
        output = self.repository.raw("cat-file", "--batch", stdin=asked.encode()) if asked else b""
        end = -1
        for _, size in blobs:
            if size > MAX_FILE_BYTES:
                yield None
                continue
            start = output.index(b"\n", end + 1) + 1
            end = start + size
            yield output[start:end]
