"""The title and body of the issue for a group of regressions."""

from abreast.history.findings import Regression, RegressionGroup, confirmation
from abreast.history.series import History
from abreast.history.views.listing import size_of
from abreast.report.escape import code_block, markdown, visible
from abreast.report.numbers import count, quantity
from abreast.schema.settings.history import dashboard_link

_MAX_ROWS = 20
_MAX_NAME = 150


def title(group: RegressionGroup, history: History) -> str:
    worst, others = group.regressions[0], len(group.regressions) - 1
    good, bad = worst.span()
    good_id, bad_id = history.commits[good].id[:7], history.commits[bad].id[:7]
    what = visible(f"{worst.series.benchmark} {worst.series.metric}")[:_MAX_NAME].replace("@", "(at)")
    verb = "drifted" if worst.change.kind == "drift" else "regressed"
    where = f"at {bad_id}" if bad - good == 1 else f"in {good_id}..{bad_id}"
    text = f"{what} {verb} {size_of(worst.change)} {where}"
    if others:
        text += f", with {others} more"
    return text


def body(group: RegressionGroup, history: History, repository_url: str | None, dashboard_url: str | None) -> str:
    worst = group.regressions[0]
    lines = [
        _opening(worst, history, repository_url),
        *_causes(worst, history),
        "",
        "| Benchmark | Metric | Before | After | Change | Hardware |",
        "|---|---|--:|--:|--:|---|",
    ]
    for regression in group.regressions[:_MAX_ROWS]:
        lines.append(_row(regression, dashboard_url))
    if len(group.regressions) > _MAX_ROWS:
        lines += ["", f"These are the worst {_MAX_ROWS} of {len(group.regressions)}."]
    lead = "To confirm it and find the commit, run this on that hardware:"
    if worst.series.is_imported:
        lead = "To see it again:"
    lines += [
        "",
        lead,
        "",
        code_block(_bisect_command(worst, history), "sh"),
        "",
        "Close this issue if the change is intended. It will not be opened again.",
    ]
    return "\n".join(lines)


def _bisect_command(regression: Regression, history: History) -> str:
    good, bad = (history.commits[position].id[:12] for position in regression.span(regression.slack))
    return confirmation(regression.series, good, bad)


def _causes(worst: Regression, history: History) -> list[str]:
    series, lines = worst.series, []
    if cause := history.cause_of(series, worst.change):
        lines += ["", markdown(f"Cause: {cause}", in_table=False)]
    if versions := history.versions.changed(series.target, series.hardware, *worst.span(worst.slack)):
        named = ", ".join(version[:_MAX_NAME] for version in versions[:_MAX_ROWS])
        if len(versions) > _MAX_ROWS:
            named += f" and {len(versions) - _MAX_ROWS} more"
        lines += ["", markdown(f"These changed with it: {named}.", in_table=False)]
    return lines


def _opening(worst: Regression, history: History, repository_url: str | None) -> str:
    good, bad = worst.span()
    before, after = history.commits[good], history.commits[bad]

    def link(text: str, path: str) -> str:
        return f"[`{text}`]({repository_url}/{path})" if repository_url else f"`{text}`"

    commits = link(f"{before.id[:7]}..{after.id[:7]}", f"compare/{before.id}...{after.id}")
    if worst.change.kind == "drift":
        return f"This got worse little by little over {count(bad - good, 'commit')}, {commits}."
    doubt = f" Noise may have misplaced it by {count(worst.slack, 'run')}." if worst.slack else ""
    if bad - good > 1:
        return f"This got worse in one of {count(bad - good, 'commit')}, {commits}.{doubt}"
    subject = markdown(after.subject[:_MAX_NAME], in_table=False)
    commit = link(after.id[:7], f"commit/{after.id}")
    return f"This got worse at {commit} ({subject}).{doubt}"


def _row(regression: Regression, dashboard_url: str | None) -> str:
    series, change = regression.series, regression.change
    before, after = quantity(change.before, series.unit), quantity(change.after, series.unit)
    cells = [series.benchmark, series.metric, before, after, size_of(change), series.hardware]
    name, *rest = [markdown(cell[:_MAX_NAME]) for cell in cells]
    if dashboard_url and len(series.benchmark) <= _MAX_NAME:
        name = f"[{name}]({dashboard_link(dashboard_url, series.benchmark, series.metric)})"
    return f"| {' | '.join([name, *rest])} |"
