"""The `[history]` table of `abreast.toml`."""

from typing import Annotated
from urllib.parse import quote, urlencode

from pydantic import AfterValidator

from abreast.schema.records import Settings


def _branch(name: str) -> str:
    parts = name.split("/")
    plain = all(part[:1].isalnum() and not part.endswith((".", ".lock")) for part in parts)
    if not plain or ".." in name or not all(letter.isalnum() or letter in "-_./" for letter in name):
        raise ValueError(f'"{name}" cannot name a branch. Use letters, digits, "-" and "/", as in "abreast-data".')
    return name


def _address(url: str) -> str:
    if not url.startswith(("https://", "http://")) or "#" in url:
        raise ValueError(f'"{url}" must start with "https://" and have no "#", as in "https://OWNER.github.io/REPO/".')
    return url


class HistorySettings(Settings):
    branch: Annotated[str, AfterValidator(_branch)] = "abreast-data"
    dashboard_url: Annotated[str, AfterValidator(_address)] | None = None
    public_dashboard: bool = False  # A repository that is not public may publish it to anyone.
    digest: bool = False  # `abreast history issues` also posts a weekly digest.


def dashboard_link(url: str, benchmark: str, metric: str) -> str:
    """The address of one chart on the dashboard at `url`. It holds nothing that could end a Markdown link."""
    view = urlencode({"benchmark": benchmark, "metric": metric}, safe="/", quote_via=quote)
    return f"{quote(url, safe=':/%?=&')}#{view}"
