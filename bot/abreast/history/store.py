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
from abreast.history.shelves import MAX_FILE_BYTES, ROOT, Branch, Folder, Shelf
from abreast.schema.errors import InputError
from abreast.schema.files import decode, parse_json
from abreast.schema.history import COMMIT_PATTERN, StoredRun
from abreast.schema.history_settings import HistorySettings
from abreast.schema.records import parse

FOLDER_VARIABLE = "ABREAST_HISTORY"

_NAME = re.compile(rf"{ROOT}/[0-9a-f]{{2}}/({COMMIT_PATTERN})/([^/]*)\.([0-9a-f]{{8}})\.([0-9a-f]{{16}})\.json")


class Label(NamedTuple):
    """What a file's path says of it. The target and the hardware are in the form of `target_key` and `hardware_key`."""

    name: str
    commit: str
    target: str
    hardware: str
    digest: str


def target_key(target: str) -> str:
    quoted = quote(target, safe="")
    return quoted if len(quoted) <= 100 and not quoted.startswith(".") else _digest(target)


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
    shelf: Shelf
    damaged: list[str] = field(default_factory=list)  # What is wrong with each file that was passed over.

    @classmethod
    def open(cls, repository: Repository, settings: HistorySettings, folder: Path | None = None) -> "Store":
        """The folder, if one is given here or in the environment; else the data branch."""
        chosen = folder or os.environ.get(FOLDER_VARIABLE)
        return cls(Folder(Path(chosen)) if chosen else Branch(repository, settings.branch))

    def add(self, runs: Sequence[StoredRun]) -> int:
        """Returns how many of the runs are new."""
        files = dict(map(file_of, runs))
        if any(len(content) > MAX_FILE_BYTES for content in files.values()):
            raise InputError(f"A run is over history's limit of {MAX_FILE_BYTES >> 20} MiB. Split it into shards.")
        commits = ", ".join(sorted({run.commit[:12] for run in runs}))
        return len(self.shelf.put(files, f"Add the results of {commits}"))

    def labels(self) -> dict[str, list[Label]]:
        """Each commit's files."""
        by_commit = defaultdict(list)
        for name in sorted(self.shelf.names()):
            if found := _NAME.fullmatch(name):
                by_commit[found[1]].append(Label(name, found[1], found[2], found[3], found[4]))
            else:
                self._pass_over(f"{self.shelf}/{name}: abreast gives no file such a name. Remove it.")
        return dict(by_commit)

    def runs(self, labels: Iterable[Label], keep: Callable[[str], bool] | None = None) -> Iterator[StoredRun]:
        """The runs, in the order of their labels. A damaged file is named and passed over.

        `keep` chooses benchmarks by their stored names. Making records of them is most of the cost of reading.
        """
        wanted = list(labels)
        for label, content in zip(wanted, self.shelf.read([label.name for label in wanted]), strict=True):
            try:
                yield _read(label, content, f"{self.shelf}/{label.name}", keep)
            except InputError as error:
                self._pass_over(str(error))

    def _pass_over(self, problem: str) -> None:
        if problem not in self.damaged:
            self.damaged.append(problem)
            terminal.log(f"Passed over {problem}")


def _read(label: Label, content: bytes | None, origin: str, keep: Callable[[str], bool] | None) -> StoredRun:
    if content is None:
        raise InputError(f"{origin}: it is unreadable, or over {MAX_FILE_BYTES >> 20} MiB. Restore or remove it.")
    text = decode(content, origin).strip()
    data = parse_json(text, origin)
    if keep and isinstance(data, dict) and isinstance(data.get("benchmarks"), dict):
        data["benchmarks"] = {name: entry for name, entry in data["benchmarks"].items() if keep(name)}
    run = parse(StoredRun, data, origin)
    if _digest(text) != label.digest or run.commit != label.commit:
        raise InputError(f"{origin}: it was changed or moved after it was stored. Restore or remove it.")
    return run
