"""A bisection's answer, as Markdown that also reads well in a terminal."""

from abreast.bisect.search import Culprit
from abreast.bisect.task import Answer
from abreast.history.commits import Commit
from abreast.report.escape import markdown
from abreast.report.numbers import count

_LISTED = 10
_LONGEST_REASON = 300


def render(answer: Answer) -> str:
    commits = answer.commits
    span = f"{commits[0].id[:7]} to {commits[-1].id[:7]} ({count(len(commits) - 1, 'commit')})"
    lines = [f"## Bisection of {_text(answer.symptom.benchmark)}", "", f"From {span}: {_text(answer.whole.text)}"]
    for culprit in answer.culprits:
        lines += ["", *_blame(culprit, commits)]
    if answer.untestable:
        lines += ["", "### Stepped over", ""]
        lines += _some([f"- {commits[at].id[:7]}: {_text(why)}" for at, why in sorted(answer.untestable.items())])
    return "\n".join(lines)


def _blame(culprit: Culprit, commits: list[Commit]) -> list[str]:
    suspects = commits[culprit.before + 1 : culprit.after + 1]
    if culprit.why_wide is None:
        return [f"### Culprit: {_named(suspects[0])}", "", f"Against its parent: {_text(culprit.gap.text)}"]
    heading, why = {
        "untestable": ("One of", "Those before the last could not be tested."),
        "gradual": ("Spread over", "No smaller part of them is confirmed to be worse by the minimum effect."),
    }[culprit.why_wide]
    return [
        f"### {heading} {count(len(suspects), 'commit')}",
        "",
        f"{why} Together: {_text(culprit.gap.text)}",
        "",
        *_some([f"- {_named(commit)}" for commit in suspects]),
    ]


def _some(items: list[str]) -> list[str]:
    return items if len(items) <= _LISTED else [*items[: _LISTED - 2], f"- {len(items) - _LISTED + 1} more", items[-1]]


def _named(commit: Commit) -> str:
    return f"{commit.id[:12]} {_text(commit.subject)}"


def _text(text: str) -> str:
    return markdown(text[:_LONGEST_REASON], in_table=False)
