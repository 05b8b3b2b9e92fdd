import json

import pytest

from abreast.actions import recorded
from abreast.schema.plan import Command
from tests.github.fake import BOT, STRANGER, TRIAGER

CHANGE = {"a.c": "1"}


@pytest.fixture
def red(flow):
    """A fork's run that has found a regression on cpu."""
    flow.latency = 30
    event = flow.open(CHANGE, labels=["benchmarks:cpu"], fork=True)
    assert flow.run(event) == (["cpu"], False)
    return event


def comment_of(flow, event):
    flow.follow_up(event)
    return flow.comment


def test_run_starts_only_what_is_new_and_a_later_label_keeps_it(flow, red):
    flow.latency = 10
    assert flow.command(red, "Thanks!\r\n\r\n/abreast RUN GPU") == (["gpu"], False)
    assert "1 regressed**, 1 unchanged" in comment_of(flow, red)
    assert flow.github.reactions[-1][1] == "+1"
    assert [leg.id for leg in flow.plan(flow.label("bug")).reused] == ["cpu", "gpu"]
    assert [leg.id for leg in flow.plan(flow.push({"a.c": "2"})).legs] == ["cpu"]


def test_a_wider_run_keeps_what_the_narrower_one_found(flow):
    event = flow.open(CHANGE)
    flow.run(event)
    flow.latency = 30
    assert flow.command(event, "/abreast run cpu `bert*`") == (["cpu"], False)
    flow.latency = 10
    assert flow.command(event, "/abreast run cpu") == (["cpu"], False)


def test_a_repeat_hides_no_finding_even_once_its_comment_is_deleted(flow, red):
    flow.latency = 10
    assert flow.command(red, "/abreast rerun") == (["cpu attempt 2"], False)
    assert "2 attempts" in comment_of(flow, red) and "Not every attempt had a finding" in flow.comment

    green = flow.push({"a.c": "2"})
    assert flow.run(green) == (["cpu"], True)
    flow.latency = 30
    assert flow.command(green, "/abreast rerun bert1/default/cpu") == (["cpu attempt 2"], False)
    flow.github.comments.clear()
    assert flow.run(flow.label("bug")) == ([], False)


def test_a_lost_repeat_fails_the_gate_and_the_next_command_starts_it_again(flow):
    event = flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.run(event)
    flow.obey(flow.say("/abreast explain bert*"))
    [leg] = flow.plan(event).matrix.include
    assert (leg.explains, leg.models) == (True, ["bert*"])
    assert not flow.gate(event).passed
    assert flow.command(event, "/abreast rerun cpu") == (["cpu attempt 2", "cpu attempt 3"], True)


def test_accept_judges_again_names_the_maintainer_and_holds_for_one_head(flow, red):
    assert flow.command(red, "/abreast accept gpt, bert1 It buys accuracy --> @everyone") == ([], True)
    assert "maintainer (/abreast accept)" in comment_of(flow, red) and "check passes" in flow.comment
    assert "It buys accuracy" in flow.comment and "`@everyone`" in flow.comment.replace("`--> ", "`")
    assert flow.run(flow.push({"a.c": "2"})) == (["cpu"], False)


@pytest.mark.parametrize("person", [STRANGER, TRIAGER])
def test_nobody_without_write_access_is_obeyed_and_no_record_can_be_forged(flow, red, person):
    event = flow.say("/abreast accept *", by=person)
    flow.obey(event)
    assert "write access" in flow.reply and flow.github.reruns == []
    said, head = event.payload["comment"]["id"], flow.pull["head"]["sha"]
    for name in ("maintainer", person["login"]):
        mark = recorded.mark_of(Command(comment=said, by=name, head=head, verb="accept", globs=["*"]))
        for author in (person, BOT):  # Another workflow may repeat a stranger's words.
            flow.github.add_comment(7, mark, author)
    assert flow.run(flow.label("bug")) == ([], False)


def test_a_push_between_a_command_and_its_job_voids_the_command(flow, red):
    event = flow.say("/abreast accept *")
    pushed = flow.push({"a.c": "Unread."})
    flow.run(pushed)
    flow.obey(event)
    assert "was pushed after this command" in flow.reply and flow.github.reruns == []
    assert flow.run(flow.label("bug")) == ([], False)


def test_a_fork_that_pushes_an_earlier_head_back_after_a_command_voids_it(flow, red):
    event = flow.say("/abreast accept *")
    flow.label("bug")  # To abreast this is the same: a later run of a head that has run before.
    flow.obey(event)
    assert "give the command again" in flow.reply and flow.github.reruns == []


def test_a_command_waits_for_the_run_in_progress_and_never_approves_one(flow):
    event = flow.open(CHANGE, labels=["benchmarks:cpu"])
    plan = flow.plan(event)
    flow.obey(flow.say("/abreast run gpu"))
    assert "once [the present run]" in flow.reply
    flow.github.end_run(event.run["id"], "action_required")
    flow.status(event)
    assert flow.github.reruns == []

    flow.finish(event, plan, "cpu")
    assert not flow.gate(event).passed
    assert flow.status(event) == [("abreast / gate", "pending")]
    assert flow.run(event) == (["gpu"], True)
    assert flow.status(event) == [("abreast / gate", "success")]
    assert len(flow.github.reruns) == 1


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("/abreast rnu cpu", 'Did you mean "run"?'),
        ("/abreast run cup", 'Did you mean "cpu"?'),
        ("/abreast run", "TARGETS"),
        ("/abreast accept", "GLOB"),
        ("/abreast run $(false)", '`"$(false)"`'),
        ("/abreast", "Targets: `cpu`, `gpu`"),
        ("/abreast bisect", "no regression's issue"),
        ("/abreast bisect main change cpu", "not merged"),
        ("/abreast bisect main main", "Name the target too"),
    ],
)
def test_a_mistake_gets_a_reply_and_starts_nothing(flow, red, text, reply):
    flow.obey(flow.say(text))
    assert reply in flow.reply and flow.github.reruns == []
    assert "bisect=" not in "".join(file.read_text() for file in flow.folder.glob("outputs"))


@pytest.mark.parametrize("text", ["> /abreast rerun", "```\n/abreast rerun\n```", "Try /abreast rerun", "/abreastly"])
def test_a_command_that_is_only_mentioned_is_not_one(flow, red, text):
    flow.obey(flow.say(text))
    assert len(flow.github.comments) == 1 and flow.github.reactions == []


def test_bisect_on_a_regressions_issue_takes_the_command_that_it_gives(flow):
    good, bad = flow.merge(CHANGE).commit, flow.merge({"a.c": "2"}).commit
    line = f"abreast bisect --good {good[:12]} --bad {bad[:12]} --target gpu --model 'a b/*' --metric latency"
    issue = {"number": 9, "user": BOT, "body": f"<!-- abreast-finding {{}} -->\n```sh\n{line}\n```"}
    flow.obey(flow.say("/abreast bisect", issue=issue | {"user": STRANGER}))
    assert "no regression's issue" in flow.reply
    flow.obey(flow.say("/abreast bisect", issue=issue))
    asked = json.loads((flow.folder / "outputs").read_text().removeprefix("bisect="))
    assert asked == {"good": good, "bad": bad, "target": "gpu", "model": "a b/*", "metric": "latency"}
