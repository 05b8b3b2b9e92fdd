"""Files from the network, kept in the cache under their digests."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from time import sleep
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from abreast import retries, terminal
from abreast.cache import cleanup, digests, places
from abreast.retries import TransientError
from abreast.schema.errors import InputError, MachineError

CONNECT_SECONDS = 20
READ_SECONDS = 300
"""How long to wait for more data. A mirror may have to fetch a file before it answers."""

_CHUNK = 1 << 16
_GIT_DIGEST_LENGTH = 40
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

T = TypeVar("T")


@dataclass(frozen=True)
class Remote:
    url: str
    digest: str  # SHA-256, or git's SHA-1, which is all that the Hub tells of a small file.
    headers: Callable[[], Mapping[str, str]] = field(default=dict, repr=False)  # Called only for a download.
    is_shared: bool = False  # Both sides take the digest from one place, which is no model's file.


def obtain(files: Mapping[str, Remote]) -> Path:
    """A folder that holds just these, by relative path. They are plain files, since ONNX refuses links."""
    own, *trusted = _places(files)
    for place in trusted:
        if places.use(place) and all(_is_whole(place / "files" / path, remote) for path, remote in files.items()):
            return place / "files"
    with places.lock(own):
        for path, remote in files.items():
            if not _is_whole(own / "files" / path, remote):
                _download(remote, own / f"{remote.digest}.part", own / "files" / path)
    return own / "files"


def name_of(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name.lstrip(".") or "download"


def take(url: str, drafts: Path) -> str:
    """Download a file whatever it holds, to where `obtain` will find it. Gives its digest."""
    part, name = drafts / "part", name_of(url)
    places.remove(part)  # Nothing could tell whether it is the start of the same file.
    digest = _complete(Remote(url, ""), part)
    own = _places({name: Remote(url, digest)})[0]
    with places.lock(own):
        if _is_whole(own / "files" / name, Remote(url, digest)):
            part.unlink()
        else:
            _keep(part, own / "files" / name)
    return digest


def version_of(url: str) -> str | None:
    """The file's ETag, if the server gives one. A signed URL may refuse HEAD."""
    import requests

    def ask() -> str | None:
        try:
            with requests.get(url, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)) as response:
                _raise_if_refused(url, response.status_code, response.headers)
                return response.headers.get("ETag")
        except requests.RequestException as error:
            raise unreachable(url, error) from None

    return with_retries(ask)


def _places(files: Mapping[str, Remote]) -> list[Path]:
    name = digests.of_value({path: remote.digest for path, remote in files.items()})
    return [scope / "downloads" / name for scope in places.scopes()]


def with_retries(attempt: Callable[[], T]) -> T:
    return retries.with_retries(attempt, first_wait=2, sleep=sleep)


def raise_if_transient(url: str, status: int, headers: Mapping[str, str]) -> None:
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRANSIENT:
        raise TransientError(f"{url} answered with HTTP {status}.", _wait_asked_for(headers))


def _raise_if_refused(url: str, status: int, headers: Mapping[str, str]) -> None:
    raise_if_transient(url, status, headers)
    if status >= HTTPStatus.BAD_REQUEST:
        raise InputError(f"{url} answered with HTTP {status}. Check the address, and that it is public.")


def changed(problem: str) -> MachineError:
    """Both sides meet it, and as a failure of the model that they share it would not block."""
    return MachineError(f"{problem} If it was meant to change, run `abreast lock --update` and commit the result.")


def unreachable(url: str, error: Exception) -> TransientError:
    # The error's own text may hold the signed address that a redirect led to.
    return TransientError(f"{url} could not be fetched ({type(error).__name__}).")


def _wait_asked_for(headers: Mapping[str, str]) -> float | None:
    from huggingface_hub.utils import parse_ratelimit_headers

    limit = parse_ratelimit_headers(headers)
    if limit and limit.remaining == 0:
        return float(limit.reset_in_seconds + 1)
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return float(seconds)
    return None


def _download(remote: Remote, part: Path, file: Path) -> None:
    """What an earlier run left in `part` is kept, unless it spoils the whole."""
    cleanup.repair_file(part)
    is_resumed = _size(part) > 0
    found = _complete(remote, part)
    if found != remote.digest and is_resumed:
        part.unlink()
        found = _complete(remote, part)
    if found != remote.digest:
        part.unlink()
        problem = f"{remote.url} has the digest {found}, not {remote.digest}."
        if remote.is_shared:
            raise changed(problem)
        raise InputError(f"{problem} If it was meant to change, update `sha256`.")
    _keep(part, file)


def _keep(part: Path, file: Path) -> None:
    places.make_folder(file.parent)
    places.remove(file)
    part.replace(file)


def _complete(remote: Remote, part: Path) -> str:
    """Download the rest, and give the digest of the whole. A try that gets further than all before is no failure.

    urllib3's retries end where the body begins, and requests cannot resume.
    """
    is_complete = False
    while not is_complete:
        is_complete = with_retries(partial(_advance, remote, part, furthest=_size(part)))
    return _digest(part, remote)


def _advance(remote: Remote, part: Path, furthest: int) -> bool:
    """True at the file's end, and False if the transfer broke beyond `furthest`."""
    import requests  # Slow to import, and most runs download nothing.

    try:
        _append(remote, part)
    except requests.RequestException as error:
        if _size(part) > furthest:
            return False
        raise unreachable(remote.url, error) from None
    return True


def _append(remote: Remote, part: Path) -> None:
    import requests

    offset = _size(part)
    # The headers may hold a token. requests drops it on a redirect to another host.
    headers = {**remote.headers(), "Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    with requests.get(remote.url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)) as response:
        status = response.status_code
        if offset and status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        _raise_if_refused(remote.url, status, response.headers)
        if status != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        total = None
        if (length := response.headers.get("Content-Length", "")).isdecimal():
            total = offset + int(length)
        _announce(remote.url, offset, total)
        name = remote.url.partition("?")[0].rpartition("/")[2]
        with part.open("ab") as file, terminal.activity(f"Downloading {name}", total) as show:
            file.truncate(offset)
            for chunk in response.iter_content(_CHUNK):
                offset += file.write(chunk)
                show(offset)


def _announce(url: str, offset: int, total: int | None) -> None:
    text = f"Downloading {url}"
    if offset:
        text = f"Resuming {url}"
    if total:
        text += f" ({total:,} bytes)"
    terminal.log(text)


def _is_whole(file: Path, remote: Remote) -> bool:
    try:
        return file.is_file() and _digest(file, remote) == remote.digest
    except PermissionError:  # It is of no use, so it is downloaded again.
        return False


def _digest(file: Path, remote: Remote) -> str:
    if len(remote.digest) != _GIT_DIGEST_LENGTH:
        return digests.of_file(file)
    content = file.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
