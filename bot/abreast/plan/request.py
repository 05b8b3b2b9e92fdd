"""All that a plan depends on, besides the config."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from abreast.schema.plan import Approval, Command
from abreast.schema.records import Mode

Event = Literal["pull_request", "push", "schedule", "merge_group", "workflow_dispatch"]


@dataclass(frozen=True)
class Standing:
    """A job or a target that has a finding on this commit, and so stays in the plan whoever asks."""

    name: str
    mode: Mode = "validate"
    models: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    event: Event = "pull_request"
    body: str = ""
    labels: Sequence[str] = ()
    title: str = ""
    branch: str = ""
    changed: Sequence[str] | None = None  # None if unknown: no path then skips or triggers anything.
    changed_more: bool = False  # `changed` was cut short, so any path may have changed.
    targets: Sequence[str] = ()  # Targets or presets to time, asked for outside the description.
    models: Sequence[str] = ()  # Globs that narrow what is timed, likewise.
    fork: bool = False
    author: str | None = None
    author_can_write: bool = True
    approvals: Sequence[Approval] = ()  # As recorded. Only those that fit the head and the labels count.
    commands: Sequence[Command] = ()  # Those for this head.
    standing: Sequence[Standing] = ()
    head: str | None = None
    base: str | None = None
