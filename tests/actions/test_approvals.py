"""What an author without write access may ask for, and what a maintainer's label covers."""

import pytest

from abreast.schema.plan import Approval
from tests.actions.workflow import CONFIG
from tests.compare.builders import causes
from tests.github.fake import STRANGER, TRIAGER
from tests.support import invoke

CHANGE = {"a.c": "1"}
ACCEPT = "accept-regression"
CPU_ALONE = CONFIG.partition("[targets.gpu]")[0]


@pytest.fixture
def regressed(flow):
    """A fork's pull request that is slower, and says so."""
    flow.latency = 13
    event = flow.open(CHANGE, fork=True, labels=["benchmarks:cpu"], body=f"{ACCEPT}: bert*")
    assert flow.run(event) == (["cpu"], False)
    return event


def passes(flow, event):
    """The check's verdict, with which the follow-up's comment must agree."""
    _, passed = flow.run(event)
    flow.follow_up(event)
    assert ("check passes" in flow.comment) == passed
    return passed


def relabel(flow, name, **who):
    flow.run(flow.unlabel(name))
    return flow.label(name, **who)


def test_a_forks_skip_ci_does_not_beat_a_maintainers_label(flow, regressed):
    assert not passes(flow, flow.edit("<details>\n\nskip-ci: trivial\n\n</details>"))
    assert "1 regressed" in flow.comment
    assert "despite skip-ci" in flow.comment
    assert flow.run(flow.push({"a.c": "2"})) == (["cpu"], False)


def test_asking_for_less_waits_for_a_maintainer_and_the_comment_names_it(flow):
    event = flow.open(CHANGE, fork=True, body="ci-skip: test")
    flow.plan(event)
    report = flow.gate(event)
    assert (report.passed, report.waiting, causes(report)) == (False, True, ["maintainer"])
    flow.follow_up(event)
    assert all(words in flow.comment for words in ("waiting for a maintainer", "the job test", "accept-change"))

    assert not passes(flow, flow.label("accept-change", by=TRIAGER))
    assert passes(flow, relabel(flow, "accept-change"))
    assert not passes(flow, flow.edit("skip-ci: nothing at all"))
    assert "does not cover leaving out the job build" in flow.comment
    assert passes(flow, flow.edit("ci-skip: test"))
    assert not passes(flow, flow.push({"a.c": "2"}))


def test_a_check_that_waits_for_a_maintainer_is_not_green_and_says_why(flow):
    event = flow.open(CHANGE, body="skip-ci: no need")
    flow.pull["user"] = STRANGER
    flow.plan(event)
    report = flow.folder / "report"
    with flow.step(event):
        invoke("ci", "collect", report)
        done = invoke("publish", "--check", "--plan", report / "plan.json", report / "results", status=1)
    assert "Waiting for a maintainer" in done.stderr
    assert "waiting for a maintainer" in flow.comment


def test_an_author_with_write_access_may_ask_for_less_without_a_word(flow):
    assert flow.run(flow.open(CHANGE, body="skip-ci: no need", labels=["benchmarks:cpu"])) == ([], True)
    assert flow.github.comments == []


def test_a_label_does_not_survive_a_wider_glob_or_a_push(flow, regressed):
    assert passes(flow, flow.label(ACCEPT))
    assert not passes(flow, flow.edit(f"{ACCEPT}: *"))
    assert "add it again" in flow.comment
    assert passes(flow, flow.edit(f"{ACCEPT}: bert1"))

    flow.latency = 100
    assert not passes(flow, flow.push({"a.c": "2"}))
    assert "add it again" in flow.comment
    assert passes(flow, relabel(flow, ACCEPT))


def test_a_label_covers_the_description_as_the_maintainer_saw_it(flow, regressed):
    flow.run(flow.edit(f"{ACCEPT}: gpt"))
    labelled = flow.label(ACCEPT)
    flow.edit(f"{ACCEPT}: *")
    plan = flow.plan(labelled)
    assert plan.approvals == [Approval(label=ACCEPT, by="maintainer", head=plan.head, globs=["gpt"])]
    assert not flow.gate(labelled).passed


def test_triage_access_neither_approves_nor_restores_an_approval(flow, regressed):
    assert not passes(flow, flow.label(ACCEPT, by=TRIAGER))
    assert passes(flow, relabel(flow, ACCEPT))
    flow.unlabel(ACCEPT)  # GitHub replaces this run with the next.
    assert not passes(flow, flow.label(ACCEPT, by=TRIAGER))


def test_removing_the_label_withdraws_the_approval(flow, regressed):
    flow.run(flow.label(ACCEPT))
    assert not passes(flow, flow.unlabel(ACCEPT))


def test_a_label_whose_run_github_replaced_must_be_added_again(flow, regressed):
    flow.label(ACCEPT)
    assert not passes(flow, flow.label("bug"))
    assert "add it again" in flow.comment


def test_an_approval_lasts_through_all_that_leaves_the_head_alone(flow, regressed):
    flow.run(flow.label(ACCEPT))
    assert passes(flow, flow.label("bug", by=TRIAGER))
    assert not passes(flow, flow.edit(f"{ACCEPT}: bert*\nci-exatcly: test"))
    assert passes(flow, flow.edit(f"{ACCEPT}: bert*"))
    assert passes(flow, flow.on_pull("reopened"))
    assert passes(flow, flow.rerun(regressed))


def test_running_an_old_runs_failed_jobs_again_sees_the_approval_and_does_not_lose_it(flow, regressed):
    flow.run(flow.label(ACCEPT))
    assert flow.gate(flow.rerun(regressed)).passed
    assert flow.run(flow.label("bug")) == ([], True)


def test_a_label_that_is_added_beside_a_typo_counts_once_that_is_mended(flow, regressed):
    flow.run(flow.edit(f"{ACCEPT}: bert*\nci-exatcly: test"))
    assert not passes(flow, flow.label(ACCEPT))
    assert passes(flow, flow.edit(f"{ACCEPT}: bert*"))


def test_a_dispatch_reads_the_pull_requests_approval(flow, regressed):
    flow.pull["head"]["repo"] = flow.pull["base"]["repo"]  # A bot's branch, say. A dispatch runs no fork's code.
    inputs = {"pull_request": "7", "head": flow.pull["head"]["sha"], "targets": "cpu"}
    assert flow.run(flow.dispatch(**inputs)) == (["cpu"], False)
    flow.run(flow.label(ACCEPT))
    assert flow.run(flow.dispatch(**inputs)) == (["cpu"], True)


@pytest.mark.parametrize(
    ("labels", "claim"),
    [
        ([], {}),
        ([ACCEPT], {"by": "triager"}),
        ([ACCEPT], {"by": "no one"}),
        ([ACCEPT], {"head": "f" * 40}),
        ([ACCEPT], {"globs": ["gpt"]}),
    ],
)
def test_the_follow_up_takes_neither_an_approval_nor_write_access_on_a_forks_word(flow, labels, claim):
    flow.latency = 13
    event = flow.open(CHANGE, fork=True, labels=["benchmarks:cpu", *labels], body=f"{ACCEPT}: bert*")
    plan = flow.plan(event)
    approval = Approval(**{"label": ACCEPT, "by": "maintainer", "head": plan.head, "globs": ["*"]} | claim)
    claimed = plan.model_copy(update={"approvals": [approval], "author_can_write": True, "accepted": ["*"]})
    flow.upload(event, "report", {"plan.json": claimed.model_dump_json(), "results/0.json": flow.measured(plan, "cpu")})
    flow.follow_up(event)
    assert "1 regressed" in flow.comment
    assert "check fails" in flow.comment


def test_a_deleted_target_fails_until_it_is_accepted(flow):
    assert flow.run(flow.open({"abreast.toml": CPU_ALONE})) == ([], False)
    assert "accept-change: gpu" in flow.comment
    assert flow.run(flow.edit("accept-change: gpu")) == ([], True)


def test_an_outsider_needs_the_label_too_to_delete_a_target(flow):
    assert not passes(flow, flow.open({"abreast.toml": CPU_ALONE}, fork=True, body="accept-change: gpu"))
    assert passes(flow, flow.label("accept-change"))
    assert flow.run(flow.merge({"abreast.toml": CPU_ALONE})) == (["cpu"], True)
