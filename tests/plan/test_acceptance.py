import pytest

from abreast.schema.plan import Approval
from tests.plan.example import plan

pytestmark = pytest.mark.parametrize("label", ["accept-regression", "accept-change"])


def in_force(found, label):
    own, other = found.accepted, found.accepted_changes
    if label == "accept-change":
        own, other = other, own
    assert other == []
    return own


def outsider(body, label, **facts):
    approval = Approval(label=label, by="maintainer", head="a" * 40, globs=["bert*"])
    usual = {"author_can_write": False, "labels": [label.upper()], "head": "a" * 40, "approvals": [approval]}
    return plan(body, **usual | facts)


@pytest.mark.parametrize("event", ["pull_request", "workflow_dispatch"])
def test_an_author_with_write_access_needs_no_label(label, event):
    found = plan(f"{label}: bert*, */*/cpu", event=event)
    assert (in_force(found, label), found.warnings) == (["bert*", "*/*/cpu"], [])


def test_a_label_accepts_no_glob_alone(label):
    assert "accepts nothing alone" in plan(labels=[label]).warnings[0]


@pytest.mark.parametrize(
    ("globs", "granted"), [("bert*", ["bert*"]), ("bert-large", ["bert-large"]), ("*", []), ("bert*, gpt", ["bert*"])]
)
def test_an_approval_covers_its_globs_and_narrower_ones(label, globs, granted):
    found = outsider(f"{label}: {globs}", label)
    assert in_force(found, label) == granted
    assert any("add it again" in warning for warning in found.warnings) == (granted != [globs])


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"labels": []}, "needs the label"),
        ({"approvals": []}, "remove the label and add it again"),
        ({"head": "b" * 40}, "remove the label and add it again"),
    ],
)
def test_an_outsider_needs_the_label_and_its_approval_for_this_head(label, facts, advice):
    found = outsider(f"{label}: bert*", label, **facts)
    assert (in_force(found, label), found.approvals) == ([], [])
    assert advice in found.warnings[0]
