"""The weekly digest: one issue, which gets a comment each week so that its subscribers hear of it."""

from typing import Any

from abreast.github.client import Client
from abreast.github.issues import LABEL, own_issues

_MARK = "<!-- abreast-digest -->"
_BODY = f"{_MARK}\nabreast comments here once a week. Subscribe to get the digest, or close this issue to stop it."


def post_digest(client: Client, week: str, text: str) -> str:
    """Returns a line on what was done."""

    def find_issue() -> dict[str, Any] | None:
        return next((issue for issue in own_issues(client) if (issue.get("body") or "").startswith(_MARK)), None)

    content = {"title": "Weekly digest of benchmarks", "body": _BODY, "labels": [LABEL]}
    issue = find_issue() or client.create("/issues", content, find_issue)
    if issue["state"] != "open":
        return f"The digest's issue is closed: {issue['html_url']}"
    path, mark = f"/issues/{issue['number']}/comments", f"<!-- abreast-digest {week} -->"

    def find_comment() -> dict[str, Any] | None:
        own = (
            comment for comment in client.pages(path) if (comment["user"] or {}).get("login") == issue["user"]["login"]
        )
        return next((comment for comment in own if comment["body"].startswith(mark)), None)

    comment = find_comment() or client.create(path, {"body": f"{mark}\n{text}"}, find_comment)
    return f"This week's digest: {comment['html_url']}"
