"""The issues that abreast keeps. Each begins with a hidden mark that says what it is about."""

import re
from dataclasses import dataclass
from typing import Any

from abreast.github.client import Client

LABEL = "abreast"

_ACTIONS = "github-actions[bot]"
_MARK = re.compile(r"<!-- abreast-finding (\{.*?\}) -->")


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    is_open: bool
    mark: str


def kept_issues(client: Client) -> list[Issue]:
    """Open and closed, oldest first. The author finds one that lost its label, and the label one of another token.

    A stranger can neither write as Actions nor add a label, and so cannot silence a finding with a copied mark.
    """
    listed = [
        *client.pages("/issues", state="all", creator=_ACTIONS),
        *client.pages("/issues", state="all", labels=LABEL),
    ]
    found = {issue.number: issue for item in listed if (issue := _issue(item))}
    return [found[number] for number in sorted(found)]


def open_issue(client: Client, mark: str, title: str, body: str) -> str:
    """Returns its address."""

    def find() -> dict[str, str] | None:
        return next(({"html_url": issue.url} for issue in kept_issues(client) if issue.mark == mark), None)

    return str(client.create("/issues", _content(mark, title, body) | {"labels": [LABEL]}, find)["html_url"])


def rewrite_issue(client: Client, issue: Issue, mark: str, title: str, body: str) -> None:
    client.patch(f"/issues/{issue.number}", _content(mark, title, body))


def _content(mark: str, title: str, body: str) -> dict[str, Any]:
    return {"title": title, "body": f"<!-- abreast-finding {mark} -->\n{body}"}


def _issue(item: dict[str, Any]) -> Issue | None:
    mark = None if "pull_request" in item else _MARK.search(item.get("body") or "")
    return Issue(item["number"], item["html_url"], item["state"] == "open", mark[1]) if mark else None
