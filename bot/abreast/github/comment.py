"""The one comment on a pull request."""

import re
from dataclasses import dataclass
from datetime import datetime

from abreast.github import code
from abreast.github.client import Client
from abreast.github.payloads import Comment

_MARKER = re.compile(r"<!-- abreast head=(\w*) started=(\d{1,12}) final=([01]) dispatched=([01]) -->")


@dataclass(frozen=True)
class Stamp:
    """Which run a comment's text is from. It stands hidden in the first line."""

    head: str  # Empty if unknown.
    started: int
    final: bool = True
    dispatched: bool = False

    @classmethod
    def at(cls, started: datetime, head: str | None, *, final: bool = True, dispatched: bool = False) -> "Stamp":
        return cls(head or "", int(started.timestamp()), final, dispatched)

    @classmethod
    def on(cls, comment: Comment) -> "Stamp | None":
        found = _MARKER.match(comment.body)
        return cls(found[1], int(found[2]), found[3] == "1", found[4] == "1") if found else None

    def __str__(self) -> str:
        flags = f"final={self.final:d} dispatched={self.dispatched:d}"
        return f"<!-- abreast head={self.head} started={self.started} {flags} -->"


def post(client: Client, number: int, text: str, stamp: Stamp, *, is_news: bool = True) -> str:
    """Write or edit the comment unless it is newer, and say what was done. No news only replaces stale news."""
    head = code.pull_request(client, number).head.sha
    if stamp.head and stamp.head != head:
        return f"Left the comment alone: the pull request has moved on to {head[:7]}."
    body = f"{stamp}\n{text}"
    own = _own(client, number)
    if not own:
        if not is_news:
            return "Wrote no comment: there is nothing to report."
        made = client.create(
            f"/issues/{number}/comments", {"body": body}, lambda: next(iter(_own(client, number)), None)
        )
        return f"Wrote {Comment.of(made).html_url}"
    comment, *twins = own
    old = Stamp.on(comment)
    if old and old.head == stamp.head:
        if (old.started, old.final) > (stamp.started, stamp.final):
            return "Left the comment alone: it is newer."
        if old.dispatched and not is_news:
            return "Left the comment alone: it has a dispatched run's results for this commit."
    if comment.body != body:
        client.patch(f"/issues/comments/{comment.id}", {"body": body})
    for twin in twins:  # Two runs can each find no comment at the same moment.
        client.delete(f"/issues/comments/{twin.id}")
    return f"Edited {comment.html_url}"


def _own(client: Client, number: int) -> list[Comment]:
    marked = [each for each in map(Comment.of, client.pages(f"/issues/{number}/comments")) if Stamp.on(each)]
    by_bots = [each for each in marked if each.user and each.user.type == "Bot"]
    if by_bots or not marked:
        return by_bots
    login = client.login()
    return [each for each in marked if each.user and each.user.login == login]
