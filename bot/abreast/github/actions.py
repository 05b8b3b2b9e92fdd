"""The Actions job that this process is part of: its event, its outputs and its summary. Nothing here calls the API."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from abreast import terminal
from abreast.github.payloads import Event
from abreast.schema.errors import InputError
from abreast.schema.files import read_json


@dataclass(frozen=True)
class Trigger:
    name: str
    event: Event
    commit: str
    run: int
    attempt: int

    @classmethod
    def from_environment(cls) -> "Trigger":
        try:
            return cls(
                name=os.environ["GITHUB_EVENT_NAME"],
                event=Event.of(read_json(Path(os.environ["GITHUB_EVENT_PATH"]))),
                commit=os.environ["GITHUB_SHA"],
                run=int(os.environ["GITHUB_RUN_ID"]),
                attempt=int(os.environ.get("GITHUB_RUN_ATTEMPT", "1")),
            )
        except KeyError as error:
            raise InputError(f"{error.args[0]} is not set. This command runs only in GitHub Actions.") from None

    @property
    def pull_request(self) -> int | None:
        """The number of the event's pull request, or of the one that a dispatch names."""
        if self.event.pull_request:
            return self.event.pull_request.number
        found = re.fullmatch(r"#?([0-9]{1,9})", self.input("pull-request"))
        return int(found[1]) if found else None

    def input(self, name: str) -> str:
        inputs = self.event.inputs or {}
        return str(inputs.get(name) or "").strip()


def inside() -> bool:
    """Whether Actions has given this process an event."""
    return bool(os.environ.get("GITHUB_EVENT_PATH"))


def repository_url() -> str | None:
    name = os.environ.get("GITHUB_REPOSITORY")
    if not name:
        return None
    server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
    return f"{server}/{name}"


def run_url() -> str | None:
    repository, run = repository_url(), os.environ.get("GITHUB_RUN_ID")
    return f"{repository}/actions/runs/{run}" if repository and run else None


def write_outputs(outputs: Mapping[str, object]) -> None:
    """Every value is one line, so none can add an output of its own."""
    lines = []
    for name, value in outputs.items():
        is_plain = isinstance(value, str) and value.isprintable()
        text = value if is_plain else json.dumps(value)
        lines.append(f"{name}={text}\n")
    _append("GITHUB_OUTPUT", "".join(lines))


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown.rstrip("\n") + "\n")


def annotate(level: Literal["error", "warning", "notice"], text: str) -> None:
    """Log the text. Under Actions it also shows beside the check."""
    if not terminal.under_actions():
        terminal.log(text)
        return
    escaped = terminal.inert(text).replace("%", "%25").replace("\n", "%0A")
    print(f"::{level}::{escaped}", file=sys.stderr, flush=True)


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
