"""Sorting a report's rows into the groups that are shown together, the worst first."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from abreast.schema.report import COMPILE_METRICS, OUTPUTS, Report, Row, Verdict

Family = Literal["outputs", "latency", "compile", "memory", "other", "restated"]

TIMINGS: tuple[Family, ...] = ("latency", "other")
FIGURES: tuple[Family, ...] = (*TIMINGS, "compile", "memory")

_FAMILIES: dict[str, Family] = {OUTPUTS: "outputs", "latency": "latency", "peak-memory": "memory"}
_FAMILIES |= dict.fromkeys(COMPILE_METRICS, "compile")


def family(row: Row) -> Family:
    return "restated" if row.follows else _FAMILIES.get(row.metric, "other")


def worst_first(rows: Iterable[Row]) -> list[Row]:
    """What can fail the check comes first, then regressions, then the largest change."""
    return sorted(rows, key=lambda row: (not _blocks(row), row.verdict != "regressed", -_size(row), row.benchmark))


class Rows:
    """A report's rows, by family and verdict."""

    def __init__(self, report: Report) -> None:
        self._groups: dict[tuple[Family, Verdict], list[Row]] = defaultdict(list)
        for row in report.rows:
            self._groups[family(row), row.verdict].append(row)

    def of(self, families: Family | tuple[Family, ...], *verdicts: Verdict) -> list[Row]:
        """With no verdict given, all of the families' rows."""
        families = (families,) if isinstance(families, str) else families
        return [
            row
            for (own, verdict), rows in self._groups.items()
            if own in families and (verdict in verdicts or not verdicts)
            for row in rows
        ]

    def failures(self, *, shared: bool) -> list[Row]:
        return [row for row in self.of("outputs", "failed") if ("shared-failure" in row.causes) == shared]

    def over_golden(self) -> list[Row]:
        return [row for row in self.of(FIGURES, "failed", "regressed") if "golden" in row.causes]

    def removed(self) -> list[Row]:
        return [row for row in self.of(("outputs", *FIGURES), "missing") if "removed" in row.causes]


def _blocks(row: Row) -> bool:
    return row.required and any(cause in ("failure", "xpass", "golden", "regression") for cause in row.causes)


def _size(row: Row) -> float:
    if row.change is None or row.change <= -1:
        return math.inf if row.verdict in ("regressed", "improved") else 0
    return abs(math.log1p(row.change))
