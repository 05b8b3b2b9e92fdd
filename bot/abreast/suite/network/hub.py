"""The Hugging Face Hub: which file an address means today, and its digest.

huggingface_hub finds the token, and asks the Hub for commits, files and digests. The bytes come through `downloads`,
because `hf_hub_download` neither checks a digest nor resumes in a later run, and where the Hub is down it takes an
old file for a branch's newest. The library is slow to import, so a run whose models are pinned and here never does.
"""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from abreast import __version__, terminal
from abreast.cache import cleanup, digests, places
from abreast.schema.errors import InputError, MachineError, suggestion
from abreast.schema.files import write_atomic
from abreast.suite.network import downloads
from abreast.suite.network.downloads import Remote

SCHEME = "hf://"

_ADDRESS = re.compile(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?/(.*)")
_COMMIT = re.compile("[0-9a-f]{40}")
_DIGEST = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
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

    def __str__(self) -> str:
        return f"{SCHEME}{self.repository}@{self.revision}/{self.path}"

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
    pinned = replace(address, revision=commit)
    question = ["file", _endpoint(), pinned.repository, commit, pinned.path]
    answer = _recall(question)
    if answer is None:
        answer = _ask(pinned, partial(_url_and_digest, pinned))
        _save_answer(question, answer)
    url, digest = answer
    return Remote(url, digest, partial(_headers, pinned))


def pretrained(folder: Address) -> dict[str, Remote]:
    """What `from_pretrained` needs of a folder: its configs, and one set of weights."""
    _, names = _listing(_endpoint(), folder.repository, folder.revision)
    inside = [name.removeprefix(folder.path) for name in names if name.startswith(folder.path)]
    weights = next(filter(None, (_with_shards(name, inside) for name in _WEIGHTS)), None)
    if weights is None:
        raise InputError(
            f'{folder.repository} has no weights in "{folder.path or "/"}". Name a folder that holds {_WEIGHTS[0]}.'
        )
    configs = [name for name in _CONFIGS if name in inside]
    return {name: file(folder.beside(name)) for name in (*configs, *weights)}


def _with_shards(whole: str, names: Sequence[str]) -> list[str]:
    if whole in names:
        return [whole]
    stem, _, suffix = whole.rpartition(".")
    shards = [name for name in names if re.fullmatch(rf"{stem}-\d+-of-\d+\.{suffix}", name)]
    if not shards:
        return []
    return [f"{whole}.index.json", *shards]


@cache
def _listing(endpoint: str, repository: str, revision: str) -> tuple[str, list[str]]:
    """The revision's commit and files. A run asks once, so that both sides get the same."""
    address = Address(repository, revision, "")
    question = ["listing", endpoint, repository, revision]
    answer = None
    if _COMMIT.fullmatch(revision):
        answer = _recall(question)
    elif _is_offline() and (answer := _recall(question)):
        terminal.log(f"HF_HUB_OFFLINE is set, so {address} is taken as last seen, at {answer[0][:12]}.")
    if answer is None:
        answer = _ask(address, partial(_commit_and_files, address))
        _save_answer(question, answer)
    commit, names = answer
    return commit, names


def _commit_and_files(address: Address) -> tuple[str, list[str]]:
    from huggingface_hub import HfApi

    api = HfApi(endpoint=_endpoint(), headers=_headers(address))
    try:
        model = api.model_info(address.repository, revision=address.revision, timeout=downloads.READ_SECONDS)
    except (json.JSONDecodeError, KeyError, TypeError):
        raise _not_the_hub(address) from None
    if not model.sha or model.siblings is None:
        raise _not_the_hub(address)
    return model.sha, [sibling.rfilename for sibling in model.siblings]


def _url_and_digest(address: Address) -> tuple[str, str]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(address.repository, address.path, revision=address.revision, endpoint=_endpoint())
    found = get_hf_file_metadata(url, headers=_headers(address), timeout=downloads.READ_SECONDS, endpoint=_endpoint())
    if not _DIGEST.fullmatch(found.etag or ""):
        raise MachineError(f"{url} came with no digest to check it by. Check HF_ENDPOINT, and any proxy.")
    return url, found.etag


def _ask(address: Address, request: Callable[[], Any]) -> Any:
    """`model_info` has no retries, so every request to the Hub gets those of a download."""
    import httpx2
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    place = f"{_endpoint()}/{address.repository}"

    def attempt() -> Any:
        try:
            return request()
        except HFValidationError as error:
            raise InputError(f'"{address}" is no address on the Hub: {error}') from None
        except HfHubHTTPError as error:
            downloads.raise_if_transient(place, error.response.status_code, error.response.headers)
            raise _refusal(address, error.response.status_code) from None
        except (httpx2.UnsupportedProtocol, httpx2.InvalidURL):
            raise InputError(f'HF_ENDPOINT cannot be "{_endpoint()}". Give an address with https://.') from None
        except httpx2.RequestError as error:
            raise downloads.unreachable(place, error) from None

    return downloads.with_retries(attempt)


def _refusal(address: Address, status: int) -> InputError:
    message = f"{_endpoint()} answered {address} with HTTP {status}. Check the name and the revision."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        message += f" If {address.repository} is gated or private, accept its terms and set HF_TOKEN."
    return InputError(message)


def _not_the_hub(address: Address) -> MachineError:
    return MachineError(f"{_endpoint()} did not answer {address} as the Hub does. Check HF_ENDPOINT, and any proxy.")


def _recall(question: list[str]) -> Any:
    """What the Hub said last, or None. What it says of a commit never changes."""
    for scope in places.scopes():
        note = _note(scope, question)
        if places.use(note):
            with suppress(OSError, ValueError):  # The note is damaged, so the Hub is asked again.
                return json.loads(note.read_bytes())
    return None


def _save_answer(question: list[str], answer: object) -> None:
    note = _note(places.scopes()[0], question)
    cleanup.repair_file(note)
    write_atomic(note, json.dumps(answer))


def _note(scope: Path, question: list[str]) -> Path:
    return scope / "hub" / digests.of_value(question)


def _endpoint() -> str:
    """A workflow passes an unset variable on as empty, which the library would take for the address."""
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _is_offline() -> bool:
    from huggingface_hub import is_offline_mode

    return bool(is_offline_mode())


def _headers(address: Address) -> dict[str, str]:
    """For a request that is about to be made. They hold the token, if there is one."""
    from huggingface_hub.errors import OIDCError
    from huggingface_hub.utils import build_hf_headers

    if _is_offline():
        raise MachineError(f"{address} is not in the cache, and HF_HUB_OFFLINE is set. Run once without it.")
    # The workflows pass it under this name, since an empty HF_TOKEN would replace the runner's own.
    token = os.environ.get("ABREAST_HF_TOKEN", "").strip() or None
    try:
        return dict(build_hf_headers(token=token, library_name="abreast", library_version=__version__))
    except OIDCError as error:
        raise MachineError(f"No token could be had for {address}: {error} Set HF_TOKEN instead.") from None
