"""Comments: the one summary on a pull request, that of dispatched runs beside it, and replies to commands."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from abreast.github import code
from abreast.github.client import Client
from abreast.github.payloads import Comment

_MARKER = re.compile(r"<!-- abreast head=(\w*) started=(\d{1,12}) final=([01]) dispatched=([01]) -->")


@dataclass(frozen=True)
class Stamp:
    """Which run a comment's text is from. The comment's first line holds it, hidden."""

    head: str  # Empty if unknown.
    started: int
    final: bool = True
    dispatched: bool = False

    @classmethod
    def at(cls, started: datetime, head: str | None, *, final: bool = True, dispatched: bool = False) -> "Stamp":
        return cls(head or "", int(started.timestamp()), final, dispatched)

    @classmethod
    def parse(cls, body: str) -> "Stamp | None":
        found = _MARKER.match(body)
        if found is None:
            return None
        head, started, final, dispatched = found.groups()
        return cls(head, int(started), final=final == "1", dispatched=dispatched == "1")

    def __str__(self) -> str:
        flags = f"final={self.final:d} dispatched={self.dispatched:d}"
        return f"<!-- abreast head={self.head} started={self.started} {flags} -->"


def post(client: Client, number: int, text: str, stamp: Stamp, *, is_news: bool = True) -> str:
    """Write the comment, or edit it unless a newer run wrote it. Returns a line that says what was done.

    Text that is not news never starts a comment. It only replaces a comment that is out of date.
    """
    head = code.pull_request(client, number).head.sha
    if stamp.head and stamp.head != head:
        return f"Left the comment alone: the pull request has moved on to {head[:7]}."
    body = f"{stamp}\n{text}"
    own = _own_comments(client, number, stamp)
    if not own:
        if not is_news:
            return "Wrote no comment: there is nothing to report."
        return f"Wrote {_create(client, number, body, stamp).html_url}"
    comment, *duplicates = own
    old = Stamp.parse(comment.body)
    if old and old.head == stamp.head and (old.started, old.final) > (stamp.started, stamp.final):
        return "Left the comment alone: it is newer."
    if comment.body != body:
        client.patch(f"/issues/comments/{comment.id}", {"body": body})
    for duplicate in duplicates:  # Two runs can each find no comment at the same moment.
        client.delete(f"/issues/comments/{duplicate.id}")
    return f"Edited {comment.html_url}"


def all_on(client: Client, number: int) -> list[Comment]:
    return list(map(Comment.of, client.pages(f"/issues/{number}/comments")))


def reply(client: Client, number: int, to: Comment, text: str, mark: str = "") -> None:
    body = f"{mark}<!-- abreast-reply {to.id} -->\n{text}"

    def find_created() -> bool:
        return any(comment.body == body and comment.is_by_actions for comment in all_on(client, number))

    client.create(f"/issues/{number}/comments", {"body": body}, find_created)


def react(client: Client, to: Comment, content: Literal["+1", "confused"]) -> None:
    client.create(f"/issues/comments/{to.id}/reactions", {"content": content}, lambda: None)


def _create(client: Client, number: int, body: str, stamp: Stamp) -> Comment:
    def find_created() -> Comment | None:
        return next(iter(_own_comments(client, number, stamp)), None)

    return Comment.of(client.create(f"/issues/{number}/comments", {"body": body}, find_created))


def _own_comments(client: Client, number: int, like: Stamp) -> list[Comment]:
    """The comments of this kind that a bot wrote or, if there are none, those that the token's owner wrote."""
    stamps = [(comment, Stamp.parse(comment.body)) for comment in all_on(client, number)]
    stamped = [comment for comment, stamp in stamps if stamp and stamp.dispatched == like.dispatched]
    by_bots = [comment for comment in stamped if comment.user and comment.user.type == "Bot"]
    if by_bots or not stamped:
        return by_bots
    login = client.login()
    return [comment for comment in stamped if comment.user and comment.user.login == login]
