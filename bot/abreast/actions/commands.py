"""Obeying a comment. This has the repository's token, so it checks nothing out and runs nothing."""

from abreast import terminal
from abreast.actions import bisecting, recorded
from abreast.actions.dispatch import config_at
from abreast.actions.past import is_of
from abreast.github import code, comment, runs
from abreast.github.actions import Trigger
from abreast.github.client import Client, GitHubError
from abreast.github.payloads import Comment, EventIssue, PullRequest
from abreast.plan import commands
from abreast.plan.commands import Words
from abreast.report.escape import markdown
from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME, Config


def obey(client: Client, trigger: Trigger, workflow: str) -> None:
    """`workflow` is the file of the one that calls abreast on pull requests."""
    said, issue = trigger.event.comment, trigger.event.issue
    if said is None or issue is None:
        raise InputError(f"The workflow for commands was started by {trigger.name}. Call it on issue_comment.")
    text = commands.find(said.body)
    if text is None or said.user is None or said.user.type == "Bot":
        terminal.log("The comment holds no command.")
        return
    try:
        if not code.can_write(client, said.user.login):
            raise InputError("Only people with write access can give abreast commands.")
        words = commands.words_of(text)
        if words.verb == "help":
            comment.reply(client, issue.number, said, _help(_config(client, trigger.commit)))
        elif words.verb == "bisect":
            reply = bisecting.ask(client, trigger, words, issue, _config(client, trigger.commit))
            comment.reply(client, issue.number, said, reply)
        else:
            _change_the_plan(client, workflow, words, said, issue)
    except (InputError, GitHubError) as error:
        comment.react(client, said, "confused")
        comment.reply(client, issue.number, said, markdown(str(error), in_table=False))
        if isinstance(error, GitHubError):
            raise
    else:
        comment.react(client, said, "+1")


def _config(client: Client, commit: str) -> Config:
    config = config_at(client, commit)
    if config is None:
        raise InputError(f"There is no {CONFIG_NAME} at {commit[:7]}.")
    return config


def _change_the_plan(client: Client, workflow: str, words: Words, said: Comment, issue: EventIssue) -> None:
    assert said.user is not None
    if issue.pull_request is None:
        raise InputError(f"/abreast {words.verb} is for pull requests.")
    pull = code.pull_request(client, issue.number)
    if pull.state != "open":
        raise InputError("This pull request is closed. Reopen it, or dispatch the workflow on a commit.")
    _insist_on_the_head_that_was_seen(client, workflow, pull, said)
    config = _config(client, pull.merge_commit_sha or pull.head.sha)
    command = commands.command_of(words, config, said.id, said.user.login, pull.head.sha)
    run = recorded.newest_run(client, workflow, pull)
    assert run is not None
    text = f"Recorded for {pull.head.sha[:7]}. The summary will show the result."
    if not run.has_ended:
        text = f"Recorded for {pull.head.sha[:7]}. It starts once [the present run]({run.html_url}) has ended."
    comment.reply(client, issue.number, said, text, mark=recorded.mark_of(command))
    run = runs.run(client, run.id)  # It may have ended since, too early to have seen the record.
    try:
        has_started = recorded.start(client, run)
    except GitHubError as error:
        raise InputError(f"{error} A run can be repeated for 30 days. Add any label to start a new one.") from None
    if run.has_ended and not has_started:
        raise InputError("The last run has no plan to repeat. Add any label to start a new one.")


def _insist_on_the_head_that_was_seen(client: Client, workflow: str, pull: PullRequest, said: Comment) -> None:
    """Each push starts a run, and only GitHub's own clock says when."""
    assert said.created_at is not None
    for run in runs.runs_of_branch(client, workflow, pull.head.ref):
        if not is_of(run, pull):
            continue
        is_earlier = run.created_at is not None and run.created_at < said.created_at
        if is_earlier and run.head_sha == pull.head.sha:
            return
        # A fork can show a commit that starts no run, and then push an older one back.
        if is_earlier or pull.from_fork:
            break
    if recorded.newest_run(client, workflow, pull) is None:
        raise InputError(
            f"{workflow} has not run on {pull.head.sha[:7]}. GitHub starts none while there is a conflict."
        )
    raise InputError(f"{pull.head.sha[:7]} was pushed after this command. Read it, and then give the command again.")


def _help(config: Config) -> str:
    lines = ["| Command | Does |", "|---|---|"]
    lines += [f"| `{f'/abreast {verb} {takes}'.rstrip()}` | {does} |" for verb, (takes, does) in commands.USAGE.items()]
    presets = [name for name in config.benchmark_names if name not in config.targets]
    for title, names in (("Targets", list(config.targets)), ("Presets", presets)):
        lines += ["", f"{title}: {', '.join(f'`{name}`' for name in names[:100]) or 'none'}"]
    return "\n".join(lines)
