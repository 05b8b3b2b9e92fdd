"""Stored runs. A file's path says its commit, target, hardware and content, so the listing is the only index."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from abreast import terminal
from abreast.git import Repository
from abreast.history.storage import MAX_FILE_BYTES, ROOT, BranchStorage, FolderStorage, Storage
from abreast.schema.errors import InputError
from abreast.schema.files import decode, parse_json
from abreast.schema.history import COMMIT_PATTERN, StoredRun
from abreast.schema.records import parse
from abreast.schema.settings.history import HistorySettings

FOLDER_VARIABLE = "ABREAST_HISTORY"

_FILE_NAME = re.compile(rf"{ROOT}/[0-9a-f]{{2}}/({COMMIT_PATTERN})/([^/]*)\.([0-9a-f]{{8}})\.([0-9a-f]{{16}})\.json")


class RunFile(NamedTuple):
    """A stored file, as its path describes it. `target` and `hardware` come from `target_key` and `hardware_key`."""

    name: str
    commit: str
    target: str
    hardware: str
    digest: str


def target_key(target: str) -> str:
    quoted = quote(target, safe="")
    if len(quoted) > 100 or quoted.startswith("."):
        return _digest(target)
    return quoted


def hardware_key(hardware: str) -> str:
    return _digest(hardware)[:8]


def file_of(run: StoredRun) -> tuple[str, bytes]:
    """The same run always gives the same path and bytes, and no other run gives that path."""
    text = run.model_dump_json(exclude_defaults=True)
    leaf = f"{target_key(run.target)}.{hardware_key(run.machine.hardware)}.{_digest(text)}.json"
    return f"{ROOT}/{run.commit[:2]}/{run.commit}/{leaf}", f"{text}\n".encode()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass
class Store:
    storage: Storage
    damaged: list[str] = field(default_factory=list)  # What is wrong with each file that was skipped.

    @classmethod
    def open(cls, repository: Repository, settings: HistorySettings, folder: Path | None = None) -> "Store":
        """The folder, if one is given here or in the environment; else the data branch."""
        if path := folder or os.environ.get(FOLDER_VARIABLE):
            return cls(FolderStorage(Path(path)))
        return cls(BranchStorage(repository, settings.branch))

    def add(self, runs: Sequence[StoredRun]) -> int:
        """Store the runs, and return how many of them are new."""
        files = dict(map(file_of, runs))
        if any(len(content) > MAX_FILE_BYTES for content in files.values()):
            raise InputError(f"A run is over history's limit of {MAX_FILE_BYTES >> 20} MiB. Split it into shards.")
        commits = ", ".join(sorted({run.commit[:12] for run in runs}))
        return len(self.storage.put(files, f"Add the results of {commits}"))

    def files(self) -> dict[str, list[RunFile]]:
        """Each commit's files."""
        by_commit = defaultdict(list)
        for name in sorted(self.storage.names()):
            if found := _FILE_NAME.fullmatch(name):
                file = RunFile(name, *found.groups())
                by_commit[file.commit].append(file)
            else:
                self._skip(f"{self.storage}/{name}: abreast gives no file such a name. Remove it.")
        return dict(by_commit)

    def runs(self, files: Iterable[RunFile], keep: Callable[[str], bool] | None = None) -> Iterator[StoredRun]:
        """Read the files' runs, in order. A damaged file is logged and skipped.

        `keep` chooses benchmarks by their stored names. Validating them is most of the cost of reading.
        """
        wanted = list(files)
        contents = self.storage.read([file.name for file in wanted])
        for file, content in zip(wanted, contents, strict=True):
            try:
                yield _read(file, content, f"{self.storage}/{file.name}", keep)
            except InputError as error:
                self._skip(str(error))

    def _skip(self, problem: str) -> None:
        if problem not in self.damaged:
            self.damaged.append(problem)
            terminal.log(f"Passed over {problem}")


def _read(file: RunFile, content: bytes | None, origin: str, keep: Callable[[str], bool] | None) -> StoredRun:
    if content is None:
        raise InputError(f"{origin}: it is unreadable, or over {MAX_FILE_BYTES >> 20} MiB. Restore or remove it.")
    text = decode(content, origin).strip()
    data = parse_json(text, origin)
    if keep and isinstance(data, dict) and isinstance(data.get("benchmarks"), dict):
        data["benchmarks"] = {name: benchmark for name, benchmark in data["benchmarks"].items() if keep(name)}
    run = parse(StoredRun, data, origin)
    if _digest(text) != file.digest or run.commit != file.commit:
        raise InputError(f"{origin}: it was changed or moved after it was stored. Restore or remove it.")
    return run
