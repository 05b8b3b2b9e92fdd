"""The `[history]` table of `abreast.toml`."""

from abreast.schema.records import Settings


class HistorySettings(Settings):
    branch: str = "abreast-data"
    dashboard_url: str | None = None
