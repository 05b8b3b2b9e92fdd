"""The files of one side."""

from dataclasses import dataclass
from pathlib import Path

from abreast.git import Repository
from abreast.schema.errors import InputError
from abreast.sides.loans import Loans


@dataclass(frozen=True)
class Checkout:
    path: Path
    commit: str | None = None
    wheels: Path | None = None  # A folder of built wheels to install.
    note: str | None = None  # For the comment, as when the wheels are an ancestor's.
    copy_of: Path | None = None  # The working tree that this is a snapshot of.
    loans: Loans | None = None  # The ignored files that it has from that working tree.

    @classmethod
    def at(cls, folder: Path, wheels: Path | None = None, note: str | None = None) -> "Checkout":
        """The folder as it is, with its commit if it is a git checkout."""
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder. Give the root of a checkout.")
        commit = Repository(folder).find("HEAD") if (folder / ".git").exists() else None
        return cls(folder.resolve(), commit, wheels and wheels.resolve(), note)
