"""What has been read of history so far, kept in the repository's git folder, so that the next reading goes on there."""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from abreast import terminal
from abreast.git import Repository
from abreast.schema.files import write_atomic

_PACKAGE = Path(__file__).parents[1]

Identity = Callable[[int], str]
"""Describes all that went into reading this many commits."""


def load(repository: Repository, identity: Identity) -> tuple[int, Any] | None:
    """How many commits were read and what came of them, unless the commits, their runs or abreast have changed."""
    path = _path(repository)
    if not path.is_file():
        return None
    header, _, content = path.read_bytes().partition(b"\n")
    count = header.partition(b" ")[0]
    if not count.isdigit() or header != _header(int(count), identity, content):
        return None
    return int(count), pickle.loads(content)  # Whoever can write to the git folder can run code anyway.


def save(repository: Repository, identity: Identity, count: int, state: object) -> None:
    content = pickle.dumps(state)
    try:
        write_atomic(_path(repository), _header(count, identity, content) + b"\n" + content)
    except OSError as error:
        terminal.log(f"History will be read from its start next time: {error}")


def _header(count: int, identity: Identity, content: bytes) -> bytes:
    digest = hashlib.sha256(f"{np.__version__}\n{identity(count)}".encode())
    for package in ("history", "schema", "compare"):
        for source in sorted((_PACKAGE / package).rglob("*.py")):
            digest.update(source.read_bytes())
    digest.update(content)
    return f"{count} {digest.hexdigest()}".encode()


def _path(repository: Repository) -> Path:
    return Path(repository.run("rev-parse", "--absolute-git-dir")) / "abreast-history.cache"
