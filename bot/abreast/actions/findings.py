"""`abreast history issues`: one GitHub issue for each finding."""

from collections.abc import Iterator
from datetime import date, timedelta

from abreast import terminal
from abreast.github.client import Client
from abreast.github.digest import post_digest
from abreast.github.issues import Issue, kept_issues, open_issue, rewrite_issue
from abreast.history import issue_text
from abreast.history.digest import digest
from abreast.history.findings import RegressionGroup, lasting_regressions, match_claims
from abreast.history.project import Project
from abreast.schema.errors import InputError
from abreast.schema.files import parse_json
from abreast.schema.history import IssueClaim
from abreast.schema.records import parse

NEW_ISSUES_A_RUN = 10


def keep_issues(project: Project) -> Iterator[str]:
    """Open what is new and refresh what is open. Yields a line for each thing done."""
    client = Client.from_environment(project.repository)
    history = project.reader().history()
    if project.config.history.digest:
        today = date.today()
        yield post_digest(client, f"{today:%G-W%V}", digest(history, today - timedelta(weeks=1)))
    regressions = lasting_regressions(history)
    if not regressions:
        yield f"No recent regression in {len(history.series)} series."
        return

    def text(finding: RegressionGroup, claim: IssueClaim) -> tuple[str, str, str]:
        body = issue_text.body(finding, history, project.web_address, project.config.history.dashboard_url)
        return claim.model_dump_json(), issue_text.title(finding, history), body

    kept = list(_claims(kept_issues(client)))
    known, fresh = match_claims(regressions, [claim for _, claim in kept], history)
    for index, finding in known.items():
        issue, claim = kept[index]
        latest = finding.claim(history, earlier=claim)
        if issue.is_open and latest != claim:
            rewrite_issue(client, issue, *text(finding, latest))
            yield f"Updated {issue.url}"
        elif issue.is_open:
            yield f"Already open: {issue.url}"
        else:
            yield f"Already closed: {issue.url}"
    for finding in fresh[:NEW_ISSUES_A_RUN]:
        yield f"Opened {open_issue(client, *text(finding, finding.claim(history)))}"
    if len(fresh) > NEW_ISSUES_A_RUN:
        yield f"{len(fresh) - NEW_ISSUES_A_RUN} smaller findings wait for the next run."


def _claims(issues: list[Issue]) -> Iterator[tuple[Issue, IssueClaim]]:
    for issue in issues:
        try:
            yield issue, parse(IssueClaim, parse_json(issue.mark, issue.url), issue.url)
        except InputError as error:
            terminal.log(f"Passed over the hidden mark of {error}")
