"""Sorting a report's rows into the groups that are shown together, the worst first."""

import math
from collections import defaultdict
from collections.abc import Iterable

from abreast.schema.gate import Claim, Obligation, Subject
from abreast.schema.report import TIMINGS, Family, Report, Row, Verdict, family, severity

FIGURES: tuple[Family, ...] = (*TIMINGS, "compile", "memory")


def worst_first(rows: Iterable[Row]) -> list[Row]:
    """What can fail the check comes first, then new failures, regressions, then the largest change."""
    return sorted(rows, key=lambda row: (_rank(row), -_size(row), row.benchmark))


def open_obligations(report: Report, kind: Subject, claim: Claim) -> list[Obligation]:
    """Those that keep the check from passing."""
    found = []
    for obligation in report.ledger:
        if obligation.kind == kind and obligation.claim == claim and obligation.blocks:
            found.append(obligation)
    return found


class Rows:
    """A report's rows, by family and verdict."""

    def __init__(self, report: Report) -> None:
        self._groups: dict[tuple[Family, Verdict], list[Row]] = defaultdict(list)
        for row in report.rows:
            self._groups[family(row.metric, row.follows), row.verdict].append(row)

    def of(self, families: Family | tuple[Family, ...], *verdicts: Verdict) -> list[Row]:
        """With no verdict given, all of the families' rows."""
        if isinstance(families, str):
            families = (families,)
        found = []
        for (own_family, verdict), rows in self._groups.items():
            if own_family in families and (verdict in verdicts or not verdicts):
                found += rows
        return found

    def failures(self, *, shared: bool) -> list[Row]:
        return [row for row in self.of("outputs", "failed") if ("shared-failure" in row.causes) == shared]

    def over_golden(self) -> list[Row]:
        return [row for row in self.of(FIGURES, "failed", "regressed") if "golden" in row.causes]

    def broken(self) -> list[Row]:
        """All that head does wrong and base did not excuse."""
        return self.failures(shared=False) + self.of("outputs", "xpassed") + self.over_golden()

    def removed(self) -> list[Row]:
        return [row for row in self.of(("outputs", *FIGURES), "missing") if "removed" in row.causes]


def _rank(row: Row) -> tuple[bool, bool, bool, bool]:
    blocks = row.required and any(cause in ("failure", "xpass", "golden", "regression") for cause in row.causes)
    return not blocks, "shared-failure" in row.causes, "failure" not in row.causes, row.verdict != "regressed"


def _size(row: Row) -> float:
    if "golden" in row.causes and row.verdict == "failed":
        return math.inf if row.excess is None else severity(row.excess)
    if row.change is not None:
        return severity(row.change)
    if row.verdict in ("regressed", "improved"):  # A change from zero has no ratio.
        return math.inf
    return 0
