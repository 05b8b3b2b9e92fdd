"""Progress and logs on stderr: live on a terminal, plain log groups under Actions."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_lock = RLock()


def inert(text: str) -> str:
    """The text with nothing left in it that a terminal or the Actions runner would obey."""
    text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text).replace("##[", "## [")
    return "\n".join(map(_escape_workflow_command, text.split("\n")))


def inert_json(text: str) -> str:
    """The same JSON. The Actions runner obeys "##[" anywhere in a line of its log."""
    return text.replace("##[", "#\\u0023[")


def _escape_workflow_command(line: str) -> str:
    if line.lstrip().startswith("::"):
        return "\\" + line
    return line


def log(text: str) -> None:
    with _lock:
        print(inert(text), file=sys.stderr, flush=True)


@contextmanager
def group(title: str) -> Iterator[None]:
    """A titled part of the log, which Actions folds."""
    if not under_actions():
        log(title)
        yield
        return
    escaped = inert(" ".join(title.split())).replace("%", "%25")
    print(f"::group::{escaped}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print("::endgroup::", file=sys.stderr, flush=True)


@contextmanager
def activity(text: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show long work on a terminal while it lasts. Yields a function that takes the amount done."""
    # While the display is live, rich replaces stderr with a proxy.
    has_display = _display.cache_info().currsize > 0
    if under_actions() or not (sys.stderr.isatty() or has_display):
        yield lambda _done: None
        return
    with _lock:
        display = _display()
        task = display.add_task(inert(text), total=total)
        display.start()
    try:
        yield lambda done: display.update(task, completed=done)
    finally:
        with _lock:
            display.remove_task(task)
            if not display.tasks:
                display.stop()


def under_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@cache
def _display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,  # Drawing competes with what is being timed.
    )
