"""A bisection's answer, as Markdown that also reads well in a terminal."""

from abreast.bisect.search import Culprit
from abreast.bisect.task import Answer
from abreast.history.commits import Commit
from abreast.report import pages
from abreast.report.escape import markdown
from abreast.report.numbers import count

_MAX_ITEMS = 10
_MAX_TEXT = 300


def render(answer: Answer) -> str:
    commits = answer.commits
    span = f"{commits[0].id[:7]} to {commits[-1].id[:7]} ({count(len(commits) - 1, 'commit')})"
    lines = [f"## Bisection of {_escaped(answer.symptom.benchmark)}", "", f"From {span}: {_escaped(answer.total.text)}"]
    for culprit in answer.culprits:
        lines += ["", *_blame(culprit, commits)]
        if cause := answer.causes.get(culprit.after):
            lines += ["", pages.cause_of(cause)]
    if answer.untestable:
        lines += ["", "### Stepped over", ""]
        items = []
        for position, reason in sorted(answer.untestable.items()):
            items.append(f"- {commits[position].id[:7]}: {_escaped(reason)}")
        lines += _shortened(items)
    return "\n".join(lines)


def _blame(culprit: Culprit, commits: list[Commit]) -> list[str]:
    suspects = commits[culprit.before + 1 : culprit.after + 1]
    if culprit.why_wide is None:
        return [f"### Culprit: {_commit_line(suspects[0])}", "", f"Against its parent: {_escaped(culprit.gap.text)}"]
    if culprit.why_wide == "untestable":
        heading, why = "One of", "Those before the last could not be tested."
    else:
        heading, why = "Spread over", "No smaller part of them is confirmed to be worse by the minimum effect."
    return [
        f"### {heading} {count(len(suspects), 'commit')}",
        "",
        f"{why} Together: {_escaped(culprit.gap.text)}",
        "",
        *_shortened([f"- {_commit_line(commit)}" for commit in suspects]),
    ]


def _shortened(items: list[str]) -> list[str]:
    """A long list keeps its first items and its last, and says how many lie between."""
    if len(items) <= _MAX_ITEMS:
        return items
    first = items[: _MAX_ITEMS - 2]
    return [*first, f"- {len(items) - len(first) - 1} more", items[-1]]


def _commit_line(commit: Commit) -> str:
    return f"{commit.id[:12]} {_escaped(commit.subject)}"


def _escaped(text: str) -> str:
    return markdown(text[:_MAX_TEXT], in_table=False)
