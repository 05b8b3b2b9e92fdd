"""What a finding's issue says."""

import glob
import shlex

from abreast.history.findings import Finding, Regression
from abreast.history.listing import size_of
from abreast.history.series import History
from abreast.report.escape import code_block, markdown, visible
from abreast.report.numbers import count, quantity
from abreast.schema.history_settings import dashboard_link

_ROWS = 20
_LONGEST_NAME = 150


def title(finding: Finding, history: History) -> str:
    worst, others = finding.regressions[0], len(finding.regressions) - 1
    good, bad = worst.span()
    ids = [history.commits[position].id[:7] for position in (good, bad)]
    what = visible(f"{worst.series.benchmark} {worst.series.metric}")[:_LONGEST_NAME].replace("@", "(at)")
    verb = "drifted" if worst.change.kind == "drift" else "regressed"
    where = f"at {ids[1]}" if bad - good == 1 else f"in {ids[0]}..{ids[1]}"
    return f"{what} {verb} {size_of(worst.change)} {where}" + (f", with {others} more" if others else "")


def body(finding: Finding, history: History, repository_url: str | None, dashboard_url: str | None) -> str:
    worst, shown = finding.regressions[0], finding.regressions[:_ROWS]
    cut = (
        [f"\nThese are the worst {_ROWS} of {len(finding.regressions)}."]
        if len(shown) < len(finding.regressions)
        else []
    )
    good, bad = (history.commits[position].id[:12] for position in worst.span(worst.slack))
    series = worst.series
    command = ["abreast", "bisect", "--good", good, "--bad", bad, "--target", series.target]
    command += ["--model", glob.escape(series.benchmark), "--metric", series.metric]
    lines = [
        _opening(worst, history, repository_url),
        "",
        "| Benchmark | Metric | Before | After | Change | Hardware |",
        "|---|---|--:|--:|--:|---|",
        *(_row(regression, dashboard_url) for regression in shown),
        *cut,
        "",
        "To confirm it and find the commit with paired measurements, on that hardware:",
        "",
        code_block(shlex.join(command), "sh"),
        "",
        "Close this issue if the change is intended. It will not be opened again.",
    ]
    return "\n".join(lines)


def _opening(worst: Regression, history: History, repository_url: str | None) -> str:
    good, bad = worst.span()
    before, after = history.commits[good], history.commits[bad]

    def link(text: str, path: str) -> str:
        return f"[`{text}`]({repository_url}/{path})" if repository_url else f"`{text}`"

    commits = f"{link(f'{before.id[:7]}..{after.id[:7]}', f'compare/{before.id}...{after.id}')}"
    if worst.change.kind == "drift":
        return f"This got worse little by little over {count(bad - good, 'commit')}, {commits}."
    doubt = f" Noise may have misplaced it by {count(worst.slack, 'run')}." if worst.slack else ""
    if bad - good > 1:
        return f"This got worse in one of {count(bad - good, 'commit')}, {commits}.{doubt}"
    subject = markdown(after.subject[:_LONGEST_NAME], in_table=False)
    return f"This got worse at {link(after.id[:7], f'commit/{after.id}')} ({subject}).{doubt}"


def _row(regression: Regression, dashboard_url: str | None) -> str:
    series, change = regression.series, regression.change
    cells = [
        series.benchmark,
        series.metric,
        *(quantity(level, series.unit) for level in (change.before, change.after)),
    ]
    name, *rest = (markdown(cell[:_LONGEST_NAME]) for cell in (*cells, size_of(change), series.hardware))
    if dashboard_url and len(series.benchmark) <= _LONGEST_NAME:
        name = f"[{name}]({dashboard_link(dashboard_url, series.benchmark, series.metric)})"
    return f"| {' | '.join([name, *rest])} |"
