"""Where history's files are kept: a folder, or a branch of the repository's remote."""

import random
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from abreast import terminal
from abreast.git import IDENTITY, GitError, Repository
from abreast.schema.errors import InputError, MachineError
from abreast.schema.files import write_atomic

ROOT = "runs"
REMOTE = "origin"
MAX_FILE_BYTES = 64 << 20

_FETCH = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"]
_BATCH_BYTES = 4 << 20
_MAX_PUSHES = 100
_MAX_REFUSALS = 3


class Storage(Protocol):
    def names(self) -> list[str]:
        """The path of every file under `ROOT`."""

    def read(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """Each file's content in turn, or None where it cannot be read or is over the limit."""

    def put(self, files: Mapping[str, bytes], message: str) -> list[str]:
        """Store files, each whole or not at all. Returns the names of those that were not there already."""


@dataclass
class FolderStorage:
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
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
                return None
            return path.read_bytes()
        except OSError:
            return None


class _Blob(NamedTuple):
    id: str
    size: int


@dataclass
class BranchStorage:
    """abreast never checks the branch out, and moves only the remote-tracking ref that `git fetch` would move."""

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
            size += self._blobs[name].size
            if size >= _BATCH_BYTES:
                yield from self._contents(batch)
                batch, size = [], 0
        yield from self._contents(batch)

    def put(self, files: Mapping[str, bytes], message: str) -> list[str]:
        git = self.repository.run
        blobs = {name: git("hash-object", "-w", "--stdin", stdin=content) for name, content in files.items()}
        tip, refusals = self._fetch(), 0
        for attempt in range(_MAX_PUSHES):
            added = {name: blob for name, blob in blobs.items() if not self._has_blob(tip, name, blob)}
            if not added:
                return []
            commit = self._commit(tip, added, message)
            try:
                git("push", "--quiet", "--no-verify", "--no-follow-tags", REMOTE, f"{commit}:refs/heads/{self.name}")
            except GitError as error:
                time.sleep(random.uniform(0, min(0.1 * 2**attempt, 2)))
                # If the tip has moved, another job won the race. If not, the remote refused this push.
                old_tip, tip = tip, self._fetch()
                refusals = refusals + 1 if tip == old_tip else 0
                if refusals == _MAX_REFUSALS:
                    fix = "Nothing stored was lost. Check that this job may push there (`contents: write`)."
                    raise MachineError(f"{self} refused the results. {fix}\n{error}") from None
            else:
                self.__dict__.pop("_blobs", None)
                return list(added)
        raise MachineError(f"{self} kept moving for {_MAX_PUSHES} tries. Nothing stored was lost. Run this again.")

    @property
    def _tracking_ref(self) -> str:
        return f"refs/remotes/{self}"

    @cached_property
    def _blobs(self) -> dict[str, _Blob]:
        """Each file's blob at the branch's tip. The result is cached until the next `put`."""
        try:
            tip = self._fetch()
        except GitError as error:
            # A job that runs a pull request's code keeps no token, but its checkout has fetched the branch.
            tip = self.repository.find(self._tracking_ref)
            if tip is None:
                raise
            terminal.log(f"Using {self} as it was last fetched: {error}")
        if tip is None:
            return {}
        self._fetch_missing_blobs(tip)
        listing = self.repository.run("ls-tree", "-r", "-l", "-z", "--full-tree", tip, f"{ROOT}/")
        blobs = {}
        for line in listing.split("\0")[:-1]:
            fields, name = line.split("\t", 1)
            _, kind, object_id, size = fields.split()
            if kind == "blob":
                blobs[name] = _Blob(object_id, int(size))
        return blobs

    def _fetch(self) -> str | None:
        """Fetch the branch, and return its tip. There is none until the first run is stored."""
        git, ref = self.repository, f"refs/heads/{self.name}"
        if git.ask("remote", "get-url", REMOTE) is None:
            raise InputError(f'{git.root} has no remote "{REMOTE}" to keep history on. Add it, or give --folder.')
        tip = self._remote_tip(ref)
        if tip is None:
            return None
        if tip != git.find(self._tracking_ref):
            # The fetch itself moves no ref, so neither another job's lock on it nor a stale one can fail it.
            git.run(*_FETCH, "--refmap=", REMOTE, ref)
            git.ask("update-ref", self._tracking_ref, tip)
        if git.ask("cat-file", "-t", f"{tip}:{ROOT}") != "tree":
            raise InputError(f"{self} holds something other than history. Set [history] branch to an unused name.")
        return tip

    def _remote_tip(self, ref: str) -> str | None:
        for line in self.repository.run("ls-remote", REMOTE, ref).splitlines():
            commit, name = line.split("\t")
            if name == ref:
                return commit
        return None

    def _fetch_missing_blobs(self, tip: str) -> None:
        """A partial clone would otherwise fetch the files one request at a time."""
        git = self.repository
        if git.ask("config", "--bool", f"remote.{REMOTE}.promisor") != "true":
            return
        tree = git.run("rev-parse", f"{tip}:{ROOT}")
        objects = git.run("rev-list", "--objects", "--missing=print", tree).splitlines()
        missing = [line.removeprefix("?") for line in objects if line.startswith("?")]
        if missing:
            fetch_by_id = ["-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--filter=blob:none", "--stdin", REMOTE]
            git.run(*fetch_by_id, stdin=_as_lines(missing))

    def _has_blob(self, tip: str | None, name: str, blob: str) -> bool:
        return tip is not None and self.repository.ask("rev-parse", "--verify", "--quiet", f"{tip}:{name}") == blob

    def _commit(self, tip: str | None, blobs: Mapping[str, str], message: str) -> str:
        git = self.repository.run
        with tempfile.TemporaryDirectory() as folder:
            env = {**IDENTITY, "GIT_INDEX_FILE": str(Path(folder, "index"))}
            git("read-tree", "--no-sparse-checkout", tip or "--empty", env=env)
            entries = [f"100644 {blob}\t{name}" for name, blob in blobs.items()]
            git("update-index", "--index-info", stdin=_as_lines(entries), env=env)
            tree = git("write-tree", "--missing-ok", env=env)
        parent = ["-p", tip] if tip else []
        return git("commit-tree", "--no-gpg-sign", *parent, "-m", message, tree, env=env)

    def _contents(self, names: Sequence[str]) -> Iterator[bytes | None]:
        blobs = [self._blobs[name] for name in names]
        readable = [blob.id for blob in blobs if blob.size <= MAX_FILE_BYTES]
        output = b""
        if readable:
            output = self.repository.raw("cat-file", "--batch", stdin=_as_lines(readable))
        # For each blob, git prints a header line, the content and a newline.
        end = -1
        for blob in blobs:
            if blob.size > MAX_FILE_BYTES:
                yield None
                continue
            start = output.index(b"\n", end + 1) + 1
            end = start + blob.size
            yield output[start:end]


def _as_lines(items: Sequence[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()
