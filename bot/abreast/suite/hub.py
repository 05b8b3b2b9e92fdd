"""The Hugging Face Hub: which file an address means today, and its digest."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urljoin

from abreast.cache import digests
from abreast.cache.places import scopes
from abreast.schema.errors import InputError, MachineError, suggestion
from abreast.schema.files import write_atomic
from abreast.suite.downloads import TIMEOUT, RefusedError, Remote, persistently

SCHEME = "hf://"

_ADDRESS = re.compile(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?/(.*)")
_COMMIT = re.compile("[0-9a-f]{40}")
_MOST_REDIRECTS = 5
_CONFIGS = ("config.json", "preprocessor_config.json")
# In the order in which `from_pretrained` looks for them. Each may be whole, or in shards with an index.
_WEIGHTS = ("model.safetensors", "diffusion_pytorch_model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Address:
    repository: str
    revision: str
    path: str  # A folder's is empty, or ends with a slash.

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _ADDRESS.fullmatch(text)
        if not found or ".." in PurePosixPath(found[3]).parts:
            raise InputError(f'"{text}" is no address on the Hub. Write hf://org/name@revision/path.')
        return cls(found[1], unquote(found[2] or "main"), found[3])

    @property
    def is_folder(self) -> bool:
        return self.path[-1:] in ("", "/")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def beside(self, name: str) -> "Address":
        return replace(self, path=self.path.removesuffix(self.name) + name)


def file(address: Address) -> Remote:
    commit, names = _listing(_endpoint(), address.repository, address.revision)
    if address.path not in names:
        raise InputError(f'{address.repository} has no file "{address.path}". {suggestion(address.path, names)}')
    url = f"{_endpoint()}/{address.repository}/resolve/{commit}/{quote(address.path)}"
    return Remote(url, _remembered(url, lambda: _ask(url, address.repository, _digest_at)), _headers())


def pretrained(folder: Address) -> dict[str, Remote]:
    """What `from_pretrained` needs of a folder: its configs, and one set of weights."""
    _, names = _listing(_endpoint(), folder.repository, folder.revision)
    inside = [name.removeprefix(folder.path) for name in names if name.startswith(folder.path)]
    weights = next(filter(None, (_with_shards(name, inside) for name in _WEIGHTS)), None)
    if weights is None:
        raise InputError(
            f'{folder.repository} has no weights in "{folder.path or "/"}". Name a folder that holds {_WEIGHTS[0]}.'
        )
    return {name: file(folder.beside(name)) for name in (*(name for name in _CONFIGS if name in inside), *weights)}


def _with_shards(whole: str, names: Sequence[str]) -> list[str]:
    if whole in names:
        return [whole]
    stem, _, suffix = whole.rpartition(".")
    shards = [name for name in names if re.fullmatch(rf"{stem}-\d+-of-\d+\.{suffix}", name)]
    return [f"{whole}.index.json", *shards] if shards else []


@cache
def _listing(endpoint: str, repository: str, revision: str) -> tuple[str, list[str]]:
    """The revision's commit and files. A run asks once, so that both sides get the same."""
    url = f"{endpoint}/api/models/{repository}/revision/{quote(revision, safe='')}"

    def ask() -> Any:
        return _ask(url, repository, _files_at)

    commit, names = _remembered(url, ask) if _COMMIT.fullmatch(revision) else ask()
    return commit, names


def _files_at(url: str) -> tuple[str, list[str]]:
    import requests  # Slow to import, and most runs download nothing.

    response = requests.get(url, headers=_headers(), timeout=TIMEOUT)
    response.raise_for_status()
    try:
        answer = response.json()
        return str(answer["sha"]), [str(sibling["rfilename"]) for sibling in answer["siblings"]]
    except (ValueError, KeyError, TypeError):
        raise MachineError(f"{url} did not answer as the Hub does. Check HF_ENDPOINT, and any proxy.") from None


def _digest_at(url: str) -> str:
    import requests

    headers = {**_headers(), "Accept-Encoding": "identity"}
    response = requests.head(url, headers=headers, timeout=TIMEOUT)
    # A large file lies elsewhere, and only the Hub's redirect tells its SHA-256. A renamed repository redirects too.
    for _ in range(_MOST_REDIRECTS):
        onward = urljoin(url, response.headers.get("Location"))
        if not response.is_redirect or "X-Linked-Etag" in response.headers or not onward.startswith(f"{_endpoint()}/"):
            break
        response = requests.head(onward, headers=headers, timeout=TIMEOUT)
    response.raise_for_status()
    digest = (response.headers.get("X-Linked-Etag") or response.headers.get("ETag", "")).removeprefix("W/").strip('"')
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest):
        raise MachineError(f"{url} came with no digest to check it by. Check HF_ENDPOINT, and any proxy.")
    return digest


def _ask(url: str, repository: str, read: Callable[[str], Any]) -> Any:
    try:
        return persistently(url, lambda: read(url))
    except RefusedError as error:
        gated = error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        fix = f" If {repository} is gated or private, accept its terms and set HF_TOKEN." * gated
        raise InputError(f"{url} answered with HTTP {error.status}. Check the name and the revision.{fix}") from None


def _remembered(url: str, ask: Callable[[], Any]) -> Any:
    """What is said of a commit never changes, so a pinned model needs no network once it is here."""
    notes = [scope / "hub" / digests.of_value(url) for scope in scopes()]
    for note in notes:
        with suppress(FileNotFoundError, ValueError):
            return json.loads(note.read_bytes())
    answer = ask()
    write_atomic(notes[0], json.dumps(answer))
    return answer


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _headers() -> dict[str, str]:
    """The token goes to the Hub alone: requests drops it on a redirect to another host."""
    saved = Path(os.environ.get("HF_HOME") or Path.home() / ".cache" / "huggingface", "token")
    token = (os.environ.get("HF_TOKEN") or (saved.read_text() if saved.is_file() else "")).strip()
    return {"Authorization": f"Bearer {token}"} if token else {}
