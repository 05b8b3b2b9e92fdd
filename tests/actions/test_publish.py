import os
from unittest import mock

import pytest

from abreast.actions.bundle import Bundle
from abreast.actions.publish import publish
from abreast.schema.errors import MachineError
from abreast.schema.files import write_record
from abreast.schema.gate import GatePolicy
from abreast.schema.plan import Plan
from tests.actions.workflow import commits
from tests.compare.builders import results, timed
from tests.github.fake import READ_ONLY_TOKEN
from tests.support import abreast

CHANGE = {"a.c": "1"}
ASKED = {"labels": ["benchmarks:cpu"]}


def test_a_regression_after_a_clean_report_fails_the_check_as_well_as_editing_the_comment(flow):
    assert flow.run(flow.open(CHANGE, **ASKED))[1]
    flow.latency = 30
    assert not flow.run(flow.push({"a.c": "2"}))[1]
    assert "1 regressed" in flow.comment


def test_the_run_of_an_earlier_push_that_finishes_last_leaves_the_comment(flow):
    older = flow.open(CHANGE, **ASKED)
    flow.run(flow.push({"a.c": "2"}))
    standing, flow.latency = flow.comment, 30
    flow.run(older)
    assert flow.comment == standing


def test_the_command_posts_a_folder_of_results_in_a_few_requests(flow):
    flow.open(CHANGE)
    write_record(flow.folder / "out/cpu.json", results(timed("bert", 10, 13)))
    abreast("publish", flow.folder / "out", "--pull-request", 7, "--check", env=flow.github.env, status=1)
    assert "1 regressed" in flow.comment
    assert len(flow.github.traffic) == 3

    refused = flow.github.env | {"GITHUB_TOKEN": READ_ONLY_TOKEN}
    with mock.patch.dict(os.environ, refused), pytest.raises(MachineError, match="403"):
        publish(Bundle(Plan(error="A typo."), []), 7)


def test_when_github_refuses_the_comment_the_summary_and_the_verdict_are_still_there(flow, capsys):
    flow.github.fail("POST", "/comments", 403, message="Issue is locked")
    assert flow.run(flow.open(CHANGE, **ASKED))[1]
    assert "bert1/default/cpu" in flow.summary
    assert "The comment was not posted" in capsys.readouterr().err


def test_a_forks_comment_comes_from_the_follow_up(flow):
    event = flow.open(CHANGE, fork=True, **ASKED)
    flow.run(event)
    assert flow.github.comments == []
    assert "bert1/default/cpu" in flow.summary
    flow.follow_up(event)
    assert "comes from a fork" in flow.comment
    assert event.run["html_url"] in flow.comment


def test_a_forks_artifact_chooses_neither_the_pull_request_nor_the_policy_nor_a_link(flow):
    event = flow.open(CHANGE, fork=True, **ASKED)
    flow.github.add_pull(flow.pull["head"]["sha"], number=8, branch="other")
    plan = flow.plan(event)
    claims = {"accepted": ["*"], "gate": GatePolicy(fail_on=[]), "dashboard_url": "https://example.com/bait"}
    claims |= {"head": "--> @everyone", "origin": plan.origin.model_copy(update={"pull_request": 8})}
    files = {"plan.json": plan.model_copy(update=claims).model_dump_json(), "../../escape.json": "{}"}
    slower = results(timed("bert", 10, 30), **commits(plan))
    flow.upload(event, "report", files | {"results/0.json": slower.model_dump_json()})
    flow.follow_up(event)
    assert flow.github.comments[0]["issue_url"].endswith("/7")
    assert "check fails" in flow.comment
    assert not any(word in flow.comment for word in ("bait", "@everyone", "accepted"))


@pytest.mark.parametrize("content", [b"junk", {"plan.json": '{"jobs": 1}'}, {"plan.json": "[" * 100_000}], ids=range(3))
def test_a_forks_unreadable_artifact_is_said_to_be_so(flow, content):
    event = flow.open(CHANGE, fork=True)
    flow.upload(event, "report", content)
    flow.follow_up(event)
    assert "abreast-report-1" in flow.comment
    assert "check fails" in flow.comment


def test_the_follow_up_is_silent_once_the_fork_has_pushed_again_or_if_nothing_ran(flow):
    event = flow.open(CHANGE, fork=True, **ASKED)
    flow.run(event)
    unapproved = flow.push({"a.c": "2"})
    flow.follow_up(event)
    flow.follow_up(unapproved)
    assert flow.github.comments == []
