"""`/abreast bisect`: what the next job is to bisect, and posting its answer."""

import re
import shlex
from dataclasses import asdict, dataclass

from abreast.github import actions, archives, code, comment, issues, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.github.payloads import EventIssue
from abreast.plan.commands import Words
from abreast.plan.directives import resolve
from abreast.report.escape import markdown
from abreast.schema.errors import InputError
from abreast.schema.files import decode
from abreast.schema.settings.config import DEFAULT, Config

_ARTIFACT = "abreast-bisection-"
_LINE = re.compile(r"^abreast bisect (--good .*)$", re.MULTILINE)
_LONGEST_ANSWER = 60_000


@dataclass(frozen=True)
class _Question:
    good: str
    bad: str
    target: str = ""
    model: str = "*"
    metric: str = ""


def ask(client: Client, trigger: Trigger, words: Words, issue: EventIssue, config: Config) -> str:
    """Write the step's output, and give the reply."""
    given = [word.strip("`") for word in words.arguments]
    if len(given) in (2, 3, 4):
        question = _Question(*given)
    elif given:
        raise words.misused()
    else:
        question = _of_the_issue(issue)
    good, bad = (_merged(client, ref, trigger.commit) for ref in (question.good, question.bad))
    target = resolve(question.target or _only_target(config), list(config.targets), "target", "/abreast bisect")
    actions.write_outputs({"bisect": asdict(question) | {"good": good, "bad": bad, "target": target}})
    what = markdown(f"{question.model} on {target}", in_table=False)
    return f"Bisecting {what}, from {good[:7]} to {bad[:7]}. [The run]({actions.run_url()}) will answer here."


def _of_the_issue(issue: EventIssue) -> _Question:
    """The command that a regression's issue gives."""
    line = _LINE.search((issue.body or "").replace("\r", "")) if issues.is_a_finding(issue) else None
    try:
        words = shlex.split(line[1]) if line else []
        return _Question(**{name.lstrip("-"): value for name, value in zip(words[::2], words[1::2], strict=True)})
    except (ValueError, TypeError):
        raise InputError("This is no regression's issue. Name two merged commits: /abreast bisect GOOD BAD") from None


def _merged(client: Client, ref: str, tip: str) -> str:
    """The job has the default branch's rights, so it runs only that branch's commits."""
    commit = code.commit(client, ref).sha
    if not code.is_ancestor(client, commit, tip):
        raise InputError(f'"{ref[:100]}" is not merged into the default branch. Name commits that are.')
    return commit


def _only_target(config: Config) -> str:
    usual = [name for name in config.targets_in(DEFAULT) if name in config.targets] or list(config.targets)
    if len(usual) != 1:
        raise InputError(f"Name the target too: /abreast bisect GOOD BAD TARGET. Choose from {', '.join(usual[:12])}.")
    return usual[0]


def answer(client: Client, trigger: Trigger) -> None:
    said, issue = trigger.event.comment, trigger.event.issue
    if said is None or issue is None:
        raise InputError(f"There is no comment to answer, since the event is {trigger.name}. Use issue_comment.")
    text = f"The bisection found no commit. [Its log]({actions.run_url()}) says why."
    found = [each for each in runs.artifacts(client, trigger.run) if each.name.startswith(_ARTIFACT)]
    if found:
        with archives.open_artifact(client, max(found, key=lambda each: each.id), 1 << 20) as archive:
            written = "".join(decode(archives.read_member(archive, each), "it") for each in archive.infolist())
        text = written[:_LONGEST_ANSWER].strip() or text
    comment.reply(client, issue.number, said, text, mark=f"<!-- abreast-bisection {trigger.attempt} -->")
