"""Where a report points to."""

from dataclasses import dataclass

from abreast.schema.errors import InputError


@dataclass(frozen=True)
class Links:
    full_report: str | None = None
    run: str | None = None
    dashboard: str | None = None

    def __post_init__(self) -> None:
        # This one comes from a plan's file, and a "javascript:" address would run in the HTML report.
        if self.dashboard and not self.dashboard.startswith(("https://", "http://")):
            raise InputError('The plan\'s dashboard-url must start with "https://". Correct it under [history].')
