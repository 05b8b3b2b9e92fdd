"""A table, before it is Markdown or HTML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from abreast.report.links import Links
from abreast.schema.report import OUTPUTS, Row
from abreast.schema.settings.history import dashboard_link

COMMENT_ROWS = 3

_LINK_LENGTH = 600

T = TypeVar("T")


@dataclass(frozen=True)
class Code:
    text: str


Line = tuple[str | Code, ...]
"""Sentences of our own, with the user's names in them as code."""


@dataclass(frozen=True)
class Cell:
    text: str
    link: str | None = None
    tag: str | None = None  # A word or two that qualifies the text.


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    figures: range  # The columns that are aligned to the right.
    rows: list[list[Cell]]
    total: int
    caption: str = ""
    lines: Sequence[Line] = ()  # The one under each row, if any row has one.


@dataclass(frozen=True)
class Layout:
    """How much of each table there is room for."""

    links: Links
    rows: int | None = None
    name_length: int = 300
    text_length: int = 1000

    def table(
        self,
        title: str,
        columns: list[str],
        items: Sequence[T],
        cells: Callable[[T], Sequence[Cell | str]],
        figures: range = range(0),
        caption: str = "",
        line: Callable[[T], Line] | None = None,
    ) -> list[Table]:
        """The table, or none if it would be empty."""
        if not items:
            return []
        rows = [list(map(self._cell, cells(item))) for item in items[: self.rows]]
        lines = list(map(line, items[: self.rows])) if line else []
        return [Table(title, columns, figures, rows, len(items), caption, lines)]

    def _cell(self, content: Cell | str) -> Cell:
        if isinstance(content, Cell):
            return content
        return Cell(clip(content, self.text_length))

    def name(self, row: Row) -> Cell:
        link = None
        if self.links.dashboard and row.metric != OUTPUTS and row.verdict != "new":
            link = dashboard_link(self.links.dashboard, row.benchmark, row.metric)
            if len(link) >= _LINK_LENGTH:
                link = None
        tags = []
        if row.accepted:
            tags.append("accepted")
        if "shared-failure" in row.causes:
            tags.append("fails on base too")
        if not row.required:
            tags.append("optional")
        return Cell(clip_name(row.benchmark, self.name_length), link, ", ".join(tags))

    def name_of_a_latency(self, row: Row) -> Cell:
        """For a table with no column for the metric."""
        cell = self.name(row)
        if row.metric == "latency":
            return cell
        return replace(cell, tag=", ".join(filter(None, [row.metric, cell.tag])))


def plain(line: Line) -> str:
    return "".join(word.text if isinstance(word, Code) else word for word in line)


def clip(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return text[: length - 1].rstrip() + "…"


def clip_name(name: str, length: int) -> str:
    """A name's end tells variants apart, so its middle goes."""
    if len(name) <= length:
        return name
    return f"{name[: length // 2]}…{name[1 - length // 2 :]}"
