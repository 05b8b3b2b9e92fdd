"""Where a report points to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Links:
    full_report: str | None = None
    run: str | None = None
    dashboard: str | None = None
