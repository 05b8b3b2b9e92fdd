"""The digest of a URL that is written with none: the lock file's, or else that of its first download."""

import json
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Annotated, Literal, NamedTuple

import tomlkit
from pydantic import Field

from abreast.cache import cleanup, digests, places
from abreast.schema.files import read_toml, write_atomic
from abreast.schema.records import Settings, parse
from abreast.suite.network import downloads

LOCK_NAME = "abreast.lock"

_ASKING: dict[str, Lock] = defaultdict(Lock)


class _Lock(Settings):
    format: Literal[1] = 1
    sha256: dict[str, Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = {}


class _Seen(NamedTuple):
    first: str
    last: str
    version: str | None  # What the server said of the last download.


def read_lock(file: Path) -> dict[str, str]:
    return parse(_Lock, read_toml(file), file).sha256 if file.exists() else {}


def lock_text(locked: dict[str, str]) -> str:
    table = _Lock(sha256=dict(sorted(locked.items()))).model_dump()
    return f"# Written by `abreast lock`.\n{tomlkit.dumps(table)}"


def remote(url: str, lock: Path) -> downloads.Remote:
    if digest := read_lock(lock).get(url):
        return downloads.Remote(url, digest, is_shared=True)
    with _ASKING[url]:  # The sides fetch at the same time.
        seen = _seen_in_this_run(url)
    if seen.last != seen.first:
        raise downloads.changed(f"{url} has changed since this runner first downloaded it.")
    return downloads.Remote(url, seen.first, is_shared=True)


def present_digest(url: str) -> str:
    return _look(url).last


@cache
def _seen_in_this_run(url: str) -> _Seen:
    """Each run asks, but only once: both sides get the same."""
    return _look(url)


def _look(url: str) -> _Seen:
    name, scopes = digests.of_value(url), places.scopes()
    drafts = scopes[0] / "downloads" / f"new-{name}"
    with places.lock(drafts):
        known = next(filter(None, (_recall(scope / "urls" / name) for scope in scopes)), None)
        version = downloads.version_of(url)
        if known and version and version == known.version:
            return known
        digest = downloads.take(url, drafts)
        seen = _Seen(known.first if known else digest, digest, version)
        cleanup.repair_file(scopes[0] / "urls" / name)
        write_atomic(scopes[0] / "urls" / name, json.dumps(seen))
        return seen


def _recall(note: Path) -> _Seen | None:
    if places.use(note):
        with suppress(OSError, ValueError, TypeError):  # The note is damaged, so this download becomes the first.
            return _Seen(*json.loads(note.read_bytes()))
    return None
