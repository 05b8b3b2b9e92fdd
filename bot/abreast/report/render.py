"""A report → text, in any of the formats."""

from abreast.report import exports, pages
from abreast.report.links import Links
from abreast.schema.errors import InputError, suggestion
from abreast.schema.report import Report

__all__ = ["FORMATS", "Links", "render"]

_PAGES = {"full": pages.full, "html": pages.html}
_EXPORTS = {"json": exports.as_json, "csv": exports.as_csv, "junit": exports.as_junit, "kernels": exports.kernels_csv}
_NO_LINKS = Links()

FORMATS = ("comment", *_PAGES, *_EXPORTS)


def render(report: Report, format: str, links: Links = _NO_LINKS, *, against: str | None = None) -> str:
    """The text, which ends with a newline. `against` names the reference of the side-by-side table."""
    if format in _PAGES:
        return _PAGES[format](report, links, against)
    if against is not None:
        raise InputError("--against: only the full report has a side-by-side table. Add `--format full` or `html`.")
    if format in _EXPORTS:
        return _EXPORTS[format](report)
    if format != "comment":
        raise InputError(f'There is no report format "{format}". {suggestion(format, FORMATS)}')
    return pages.comment(report, links)
