"""The formats that people read: the comment, the full report and the HTML page."""

from functools import cache
from itertools import accumulate
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from abreast.report import cause_charts, causes, escape, numbers, remarks, tables, waivers
from abreast.report.headline import commits, headline
from abreast.report.links import Links
from abreast.report.selection import FIGURES, Rows, worst_first
from abreast.report.side_by_side import side_by_side
from abreast.report.table import COMMENT_ROWS, Code, Layout, Line, clip, clip_name
from abreast.schema.report import Report, Row

COMMENT_LIMIT = 60_000  # GitHub takes 65,536 characters, and the publisher adds a few.
SUMMARY_LIMIT = 1_000_000  # GitHub takes a job summary of 1 MiB.

_COMMENT_WAIVERS = 10
_CUT = "The rest does not fit in a comment: see the full report."
_LOG_LENGTH = 4000
_ROWS_PER_FAILURE = 40  # The room that a failure's log takes.
_SCREEN_ROWS = 14
_SIDE_LOGS = 20
_SUMMARY_ROWS = 4000


def comment(report: Report, links: Links) -> str:
    rows = Rows(report)
    context = _summary(report, rows, Layout(links, COMMENT_ROWS, name_length=80, text_length=160))
    context["waivers"] = waivers.table(report, Layout(links, _COMMENT_WAIVERS, name_length=80, text_length=160))
    # A table's heading and header take the room of two rows.
    heights = accumulate(2 + len(table.rows) + sum(map(bool, table.lines)) for table in context["tables"])
    room = _SCREEN_ROWS - len(context["advice"][1:])
    context["unfolded"] = sum(height <= room for height in heights)
    text = _markdown().get_template("comment.md.j2").render(context)
    if len(text.encode()) > COMMENT_LIMIT:  # It takes text that swells when escaped, such as control characters.
        context = _summary(report, rows, Layout(Links(links.full_report, links.run), 1, 20, 40))
        text = _markdown().get_template("comment.md.j2").render(context | {"remarks": [_CUT], "reproduction": ""})
    return text


def full(report: Report, links: Links, against: str | None) -> str:
    """Every row, unless GitHub would refuse that as a job summary. Then every table is cut alike."""
    rows, limit = Rows(report), _SUMMARY_ROWS
    while True:
        text = _markdown().get_template("full.md.j2").render(_whole(report, rows, Layout(links, limit), against))
        size = len(text.encode())
        if size <= SUMMARY_LIMIT or limit == 1:
            return text
        limit = max(1, min(limit * 3 // 4, limit * SUMMARY_LIMIT // size))


def html(report: Report, links: Links, against: str | None) -> str:
    rows = Rows(report)
    points = []
    for row in worst_first(rows.of(FIGURES)):
        if row.change is not None and row.verdict != "identical":
            points.append(_point(row))
    layout = Layout(links)
    context = _whole(report, rows, layout, against) | {"points": points, "broken": tables.broken(report, rows, layout)}
    return _html().get_template("report.html.j2").render(context)


def explanations(report: Report) -> str:
    """What `abreast explain` prints. With nothing to explain, the comment says why."""
    rows, layout = Rows(report), Layout(Links(), _SUMMARY_ROWS)
    found = [_cause(row, layout) for row in causes.explained(rows)]
    if not found:
        return comment(report, Links())
    return _markdown().get_template("causes.md.j2").render(causes=found, counts=causes.counts(rows, layout)).lstrip()


def cause_of(row: Row) -> str:
    """One explained row, whose files have not been kept."""
    assert row.explanation is not None
    cause = _cause(row, Layout(Links(), _SUMMARY_ROWS)) | {"name": "Cause", "remarks": row.explanation.problems}
    return _markdown().get_template("causes.md.j2").render(causes=[cause], counts=[]).strip()


def _cause(row: Row, layout: Layout) -> dict[str, Any]:
    assert row.explanation is not None
    profile, divergence = row.explanation.profile, row.explanation.divergence
    verdict = clip(row.message or "", layout.text_length)
    if row.change is not None:
        verdict = f"Latency {row.verdict}: {numbers.change(row)}."
    return {
        "name": layout.name(row).text,
        "verdict": verdict,
        "line": causes.line(row),
        "tables": causes.tables(row, layout),
        "remarks": causes.remarks_on(row),
        "icicle": cause_charts.icicle(profile) if profile else [],
        "errors": cause_charts.error_plot(divergence) if divergence else None,
    }


def _words(line: Line, in_table: bool = False) -> Markup:
    return Markup("".join(escape.code(one.text, in_table=in_table) if isinstance(one, Code) else one for one in line))


def _point(row: Row) -> dict[str, Any]:
    """A row as the chart takes it."""
    return {
        "benchmark": escape.visible(row.benchmark),
        "metric": escape.visible(row.metric),
        "verdict": row.verdict,
        "change": row.change,
        "interval": None if row.rule == "threshold" else row.interval,
        "least": row.min_effect,
        "text": numbers.change(row),
    }


def _summary(report: Report, rows: Rows, layout: Layout) -> dict[str, Any]:
    compiled = rows.of("compile", "unchanged", "identical")
    notes = [clip(note, 2 * layout.text_length) for note in report.notes[: layout.rows]]
    if len(report.notes) > len(notes):
        notes.append(f"And {numbers.count(len(report.notes) - len(notes), 'more note')}.")
    return {
        "commits": commits(report),
        "headline": headline(report, rows),
        "plan_error": clip(report.plan_error or "", 10 * layout.text_length),
        "tables": tables.summary(report, rows, layout),
        "side_logs": _side_logs(report, layout),
        "compilation_is_quiet": bool(compiled) and not rows.of("compile", "regressed", "improved", "failed"),
        "remarks": remarks.remarks(report, rows) + notes,
        "advice": waivers.advice(report),
        "reproduction": "\n".join(remarks.reproduction(report, rows)),
        "links": layout.links,
    }


def _side_logs(report: Report, layout: Layout) -> list[dict[str, str]]:
    """The logs of the sides that could not be set up, head's first. A build says what went wrong last."""
    sides = [("head", shard, shard.head) for shard in report.shards]
    sides += [("base", shard, shard.base) for shard in report.shards]
    logs: dict[str, dict[str, str]] = {}
    for name, shard, side in sides:
        if side is None or not side.error:
            continue
        whole_log = side.error.partition("\n")[2].strip("\n")
        if log := whole_log[-4 * layout.text_length :]:
            logs.setdefault(log, {"side": name, "job": clip_name(shard.name, layout.name_length), "text": log})
    if layout.rows is None:
        return list(logs.values())
    return list(logs.values())[: min(layout.rows, _SIDE_LOGS)]


def _failure(row: Row, layout: Layout) -> dict[str, str]:
    message, log = clip(row.message or "", _LOG_LENGTH), (row.log or "")[-_LOG_LENGTH:]
    return {
        "name": layout.name(row).text,
        "commands": "\n".join(row.commands)[: 4 * _LOG_LENGTH],
        "log": "\n\n".join(filter(None, [message, log])),
    }


def _whole(report: Report, rows: Rows, layout: Layout, against: str | None) -> dict[str, Any]:
    failures = worst_first(row for row in rows.of("outputs", "failed") if row.commands or row.log or row.message)
    most = layout.rows and max(1, layout.rows // _ROWS_PER_FAILURE)
    return _summary(report, rows, layout) | {
        "reasons": [clip(reason.text, layout.text_length) for reason in report.reasons],
        "geometric_mean": remarks.geometric_mean(rows),
        "failures": [_failure(row, layout) for row in failures[:most]],
        "causes": [_cause(row, layout) for row in causes.explained(rows)[:most]],
        "counts": [],
        "failure_count": len(failures),
        "details": [
            *waivers.table(report, layout),
            *side_by_side(report, layout, against),
            *tables.details(rows, layout),
            *tables.environments(report, layout),
        ],
        "plan_notes": [clip(note, layout.text_length) for note in report.plan_notes[: layout.rows]],
    }


def _environment(**options: Any) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("abreast.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )


@cache
def _markdown() -> jinja2.Environment:
    """Whatever a template prints is escaped, unless a filter has done so already."""

    def finalize(value: object) -> str:
        if isinstance(value, Markup):
            return value
        return escape.markdown(str(value), in_table=False)

    environment = _environment(finalize=finalize)
    environment.filters["cell"] = lambda text: Markup(escape.markdown(text))
    environment.filters["code"] = lambda text, language="": Markup(escape.code_block(text, language))
    environment.filters["words"] = _words
    environment.filters["url"] = lambda url: Markup(quote(url, safe=":/?#@!$&*+,;=%"))
    return environment


@cache
def _html() -> jinja2.Environment:
    def finalize(value: object) -> object:
        if type(value) is str and not value.isprintable():
            return escape.lines(value)
        return value

    return _environment(autoescape=True, finalize=finalize)
