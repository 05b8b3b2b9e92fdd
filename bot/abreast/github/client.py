"""One repository's REST API, through PyGithub, with retries that never do a thing twice."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from typing import IO, Any, TypeVar

import requests
from github import Auth, Github

from abreast import __version__
from abreast.git import Repository
from abreast.retries import TransientError, with_retries
from abreast.schema.errors import InputError, MachineError

PUBLIC_API = "https://api.github.com"
PAGE_SIZE = 100
_API_VERSION = "2022-11-28"
_TIMEOUT_SECONDS = 60

T = TypeVar("T")
_Json = Mapping[str, Any]
_Answer = tuple[dict[str, Any], Any]  # Headers and content.


class GitHubError(MachineError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ForbiddenError(GitHubError):
    """The token lacks the permission, as a fork's does for any write."""


class Client:
    """Paths are relative to /repos/OWNER/NAME."""

    def __init__(self, api_url: str, repository: str, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self.repository = repository
        self.sleep = sleep
        # GithubRetry works below a request. It cannot look for a failed POST's product before it posts again, repeat
        # an answer that broke off, or fetch a new signed address for a download. So whole operations are retried.
        self._requester = Github(
            base_url=api_url.rstrip("/"),
            auth=Auth.Token(token),
            user_agent=f"abreast/{__version__}",
            timeout=_TIMEOUT_SECONDS,
            api_version=_API_VERSION,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    @classmethod
    def from_environment(cls, checkout: Repository | None = None) -> "Client":
        """Outside Actions, the checkout's remote `origin` names the repository."""
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not token:
            raise InputError("GITHUB_TOKEN is not set, and this needs GitHub. Set it, such as to `gh auth token`.")
        api_url, name = os.environ.get("GITHUB_API_URL"), os.environ.get("GITHUB_REPOSITORY")
        if not name and checkout and (remote := parse_remote(checkout.ask("remote", "get-url", "origin") or "")):
            host, name = remote
            if host != "github.com" and not api_url:  # The token goes only where its owner has said.
                raise InputError(f"The remote origin is on {host}. Set GITHUB_API_URL to the address of its API.")
        if not name:
            raise InputError("No GitHub repository is known here. Set GITHUB_REPOSITORY to OWNER/NAME.")
        if api_url and not re.match(r"https?://\w", api_url):
            raise InputError(f'GITHUB_API_URL is "{api_url}". Give an address such as {PUBLIC_API}.')
        return cls(api_url or PUBLIC_API, name, token)

    def get(self, path: str, **query: str | int) -> Any:
        return self._retry(lambda: self._send("GET", path, query))[1]

    def find(self, path: str, **query: str | int) -> Any:
        """Like `get`, but None if there is no such thing."""
        try:
            return self.get(path, **query)
        except GitHubError as error:
            if error.status in (404, 422):
                return None
            raise

    def pages(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Any]:
        """Every item of a list, which may lie under a key. A page is fetched only when it is reached."""
        for page in count(1):
            headers, data = self._retry(
                partial(self._send, "GET", path, {**query, "per_page": PAGE_SIZE, "page": page})
            )
            yield from data[key] if key else data
            if 'rel="next"' not in headers.get("link", ""):
                return

    def patch(self, path: str, body: Mapping[str, Any]) -> Any:
        return self._retry(lambda: self._send("PATCH", path, body=body))[1]

    def delete(self, path: str) -> None:
        try:
            self._retry(lambda: self._send("DELETE", path))
        except GitHubError as error:
            if error.status != 404:
                raise

    def create(self, path: str, body: Mapping[str, Any], find: Callable[[], Any]) -> Any:
        """POST once. A request that failed may still have worked, so `find` looks for its product before another."""
        has_posted = False

        def attempt() -> Any:
            nonlocal has_posted
            if has_posted and (found := find()):
                return found
            has_posted = True
            return self._send("POST", path, body=body)[1]

        return self._retry(attempt)

    def login(self) -> str | None:
        """The person whose token this is. An app's token, as in Actions, has none."""
        try:
            return str(self._retry(lambda: self._request("GET", "/user"))[1]["login"])
        except ForbiddenError:
            return None

    def download(self, path: str, file: IO[bytes], limit: int) -> None:
        """Write what the path redirects to. That address is signed, and does not get the token."""

        def attempt() -> None:
            location = self._send("GET", path)[0].get("location")
            if not location:
                raise GitHubError(f"GitHub gave no address for {path}.")
            file.seek(0)
            file.truncate()
            try:
                with requests.get(location, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                    response.raise_for_status()
                    for chunk in response.iter_content(1 << 20):
                        if file.tell() + len(chunk) > limit:
                            raise InputError(f"it is larger than the limit of {limit >> 20} MiB.")
                        file.write(chunk)
            except requests.RequestException as error:  # Its text would put the signature in the log.
                raise TransientError(f"Downloading {path} failed ({type(error).__name__}).") from None

        self._retry(attempt)

    def _send(self, verb: str, path: str, query: _Json | None = None, body: _Json | None = None) -> _Answer:
        return self._request(verb, f"/repos/{self.repository}{path}", query, body)

    def _request(self, verb: str, url: str, query: _Json | None = None, body: _Json | None = None) -> _Answer:
        try:
            status, headers, text = self._requester.requestJson(verb, url, dict(query or {}), input=body)
        except requests.RequestException as error:
            raise TransientError(
                f"{verb} {url} did not reach {self._requester.hostname} ({type(error).__name__})."
            ) from None
        try:
            data = json.loads(text) if text and status != 302 else None
        except ValueError:
            if status < 400:
                raise TransientError(f"GitHub's answer to {verb} {url} is not JSON.") from None
            data = None
        if status < 400:
            return headers, data
        said = str(data.get("message", "")) if isinstance(data, dict) else ""
        message = f"GitHub answered {verb} {url} with {status} {said}".rstrip(" .") + "."
        if (wait := _rate_limit_wait(status, headers, said)) is not None or status >= 500:
            raise TransientError(message, wait)
        if status in (401, 403):
            raise ForbiddenError(f"{message} Check the token and the workflow's permissions.", status)
        raise GitHubError(message, status)

    def _retry(self, attempt: Callable[[], T]) -> T:
        return with_retries(attempt, sleep=self.sleep, failure=GitHubError)


def parse_remote(url: str) -> tuple[str, str] | None:
    """The host and OWNER/NAME in a git remote's address."""
    found = re.fullmatch(r"(?:\w+://)?(?:[^@/]+@)?([\w.-]+)(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return (found[1], found[2]) if found and "." in found[1].strip(".") else None


def _rate_limit_wait(status: int, headers: Mapping[str, str], said: str) -> float | None:
    """The seconds that GitHub asks for. PyGithub works them out only inside GithubRetry, and only for a 403."""
    if status not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if status == 429 or "rate limit" in said.lower():
        return 60
    return None
