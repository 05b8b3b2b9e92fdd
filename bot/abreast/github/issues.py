"""The issues that abreast keeps. Each begins with a hidden mark that says what it is about."""

import re
from dataclasses import dataclass
from typing import Any

from abreast.github.client import Client
from abreast.github.payloads import ACTIONS_BOT, EventIssue

LABEL = "abreast"

_MARK = re.compile(r"<!-- abreast-finding (\{.*?\}) -->")


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    is_open: bool
    mark: str


def kept_issues(client: Client) -> list[Issue]:
    """The issues of findings, open and closed, oldest first."""
    return list(filter(None, map(_parse_issue, own_issues(client))))


def own_issues(client: Client) -> list[dict[str, Any]]:
    """The search by author finds an issue that lost its label, and that by label one that another token opened.

    A stranger can neither write as Actions nor add a label, and so cannot silence a finding with a copied mark.
    """
    by_author = list(client.pages("/issues", state="all", creator=ACTIONS_BOT))
    by_label = list(client.pages("/issues", state="all", labels=LABEL))
    issues = {item["number"]: item for item in by_author + by_label if "pull_request" not in item}
    return [issues[number] for number in sorted(issues)]


def is_a_finding(issue: EventIssue) -> bool:
    is_ours = (issue.user and issue.user.login == ACTIONS_BOT) or any(label.name == LABEL for label in issue.labels)
    return is_ours and issue.pull_request is None and bool(_MARK.search(issue.body or ""))


def open_issue(client: Client, mark: str, title: str, body: str) -> str:
    """Open an issue, and return its URL."""

    def find_created() -> dict[str, str] | None:
        for issue in kept_issues(client):
            if issue.mark == mark:
                return {"html_url": issue.url}
        return None

    content = _content(mark, title, body) | {"labels": [LABEL]}
    created = client.create("/issues", content, find_created)
    return str(created["html_url"])


def rewrite_issue(client: Client, issue: Issue, mark: str, title: str, body: str) -> None:
    client.patch(f"/issues/{issue.number}", _content(mark, title, body))


def _content(mark: str, title: str, body: str) -> dict[str, Any]:
    return {"title": title, "body": f"<!-- abreast-finding {mark} -->\n{body}"}


def _parse_issue(item: dict[str, Any]) -> Issue | None:
    found = _MARK.search(item.get("body") or "")
    if found is None:
        return None
    return Issue(item["number"], item["html_url"], is_open=item["state"] == "open", mark=found[1])
