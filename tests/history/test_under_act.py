"""The history and bisect workflows that `abreast init` writes, run for real. Publishing to Pages cannot be."""

import pytest

from tests.github.conformance import check_traffic
from tests.github.world import World
from tests.support import Repo, abreast
from tests.workflows.act import HOME, NEEDS_ACT, Act
from tests.workflows.test_under_act import PASSED, hasty, slower

pytestmark = [pytest.mark.slow, NEEDS_ACT]


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


@pytest.fixture
def world(act, tmp_path):
    made = World(Repo.create(tmp_path / "compiler"))
    abreast("init", "--from", HOME, "--with", "history", "--with", "bisect", cwd=made.repo.root)
    yield made
    check_traffic(made.github.traffic)


def test_merges_are_stored_and_the_schedule_opens_an_issue_for_the_one_that_regressed(act, world):
    for change in (hasty, slower):
        push = world.merge(change(world))
        act.run(world, push)
        act.run(world, world.finished(push), "abreast-history.yml").expect(store=PASSED)
    assert world.repo.git("rev-list", "--count", "abreast-data") == "2"

    act.run(world, world.event("schedule", {"schedule": "43 6 * * *"}), "abreast-history.yml").expect(issues=PASSED)
    (issue,) = world.github.issues
    assert push.commit[:7] in issue["title"] and "| dispatch-count |" in issue["body"]


def test_a_dispatch_bisects_and_puts_the_culprit_in_the_summary(act, world):
    good = world.merge(hasty(world)).commit
    culprit = world.merge(slower(world)).commit
    bad = world.merge({"notes.txt": ""}).commit
    event = world.dispatch(good=good, bad=bad, target="cpu", model="dense-*", metric="dispatch-count")
    outcome = act.run(world, event, "abreast-bisect.yml")
    outcome.expect(route=PASSED, bisect=PASSED)
    assert f"### Culprit: {culprit[:12]}" in outcome.summaries["bisect"]
