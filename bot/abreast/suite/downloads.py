"""Files from the network, kept in the cache under their digests."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from abreast import terminal
from abreast.cache import digests
from abreast.cache.places import scopes
from abreast.schema.errors import InputError, MachineError

PAUSES = (0.5, 2.0, 8.0, 20.0)
"""The seconds to wait after each failure in a row."""
TIMEOUT = (20, 300)
"""The seconds to connect, and to wait for more data. A mirror may have to fetch a file before it answers."""

_CHUNK = 1 << 16
_GIT_DIGEST_LENGTH = 40
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

T = TypeVar("T")


@dataclass(frozen=True)
class Remote:
    url: str
    digest: str  # SHA-256, or git's SHA-1, which is all that the Hub tells of a small file.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


class RefusedError(InputError):
    """The server will not give this, however often it is asked."""

    def __init__(self, url: str, status: int) -> None:
        super().__init__(f"{url} answered with HTTP {status}. Check the address, and that it is public.")
        self.status = status


def obtain(files: Mapping[str, Remote]) -> Path:
    """A folder that holds just these, by relative path. They are plain files, since ONNX refuses links."""
    name = digests.of_value({path: remote.digest for path, remote in files.items()})
    own, *trusted = (scope / "downloads" / name for scope in scopes())
    for place in trusted:
        if all(_is_whole(place / "files" / path, remote) for path, remote in files.items()):
            with suppress(OSError):  # A runner may mount the trusted part read-only.
                os.utime(place)
            return place / "files"
    own.mkdir(parents=True, exist_ok=True)
    with FileLock(own / "lock"):
        os.utime(own)
        for path, remote in files.items():
            if not _is_whole(own / "files" / path, remote):
                _download(remote, own / f"{remote.digest}.part", own / "files" / path)
    return own / "files"


def persistently(url: str, ask: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
    """Ask until there is an answer. A try that got further than any before it does not count as a failure."""
    import requests  # Slow to import, and most runs download nothing.

    failures, furthest = 0, progress()
    while True:
        try:
            return ask()
        except requests.RequestException as error:
            # The error's own text may hold the signed address that a redirect led to.
            status = error.response.status_code if error.response is not None else None
            cause = f"HTTP {status}" if status else type(error).__name__
            if status and status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _PASSING:
                raise RefusedError(url, status) from None
        if progress() > furthest:
            failures, furthest = 0, progress()
        if failures == len(PAUSES):
            raise MachineError(f"{url} could not be fetched ({cause}). Check the network, and run this again.")
        terminal.log(f"{url}: {cause}. Trying again in {PAUSES[failures]:g} s.")
        time.sleep(PAUSES[failures])
        failures += 1


def _download(remote: Remote, part: Path, file: Path) -> None:
    """What an earlier run left in `part` is kept, unless it spoils the whole."""
    for _ in range(2 if _size(part) else 1):
        persistently(remote.url, lambda: _continue(remote, part), lambda: _size(part))
        if (found := _digest(part, remote)) == remote.digest:
            file.parent.mkdir(parents=True, exist_ok=True)
            part.replace(file)
            return
        part.unlink()
    raise InputError(
        f"{remote.url} has the digest {found}, not {remote.digest}. If it was meant to change, update `sha256`."
    )


def _continue(remote: Remote, part: Path) -> None:
    import requests

    have = _size(part)
    headers = {**remote.headers, "Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        have = have if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length", "")
        total = have + int(length) if length.isdecimal() else None
        terminal.log(f"{'Resuming' if have else 'Downloading'} {remote.url}" + (f" ({total:,} bytes)" if total else ""))
        name = remote.url.partition("?")[0].rpartition("/")[2]
        with part.open("ab" if have else "wb") as file, terminal.activity(f"Downloading {name}", total) as show:
            for chunk in response.iter_content(_CHUNK):
                file.write(chunk)
                show(file.tell())


def _is_whole(file: Path, remote: Remote) -> bool:
    return file.is_file() and _digest(file, remote) == remote.digest


def _digest(file: Path, remote: Remote) -> str:
    if len(remote.digest) != _GIT_DIGEST_LENGTH:
        return digests.of_file(file)
    content = file.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
