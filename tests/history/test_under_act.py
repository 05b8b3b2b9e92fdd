"""The history and bisect workflows that `abreast init` writes, run for real."""

import pytest

from tests.github.conformance import check_traffic
from tests.github.world import World
from tests.support import Repo, invoke
from tests.workflows.act import NEEDS_ACT, Act
from tests.workflows.test_under_act import PASSED, hasty, slower

pytestmark = [pytest.mark.slow, NEEDS_ACT]


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


@pytest.fixture
def world(act, tmp_path):
    made = World(Repo.create(tmp_path / "compiler"))
    invoke("init", "--with", "history", cwd=made.repo.root)
    yield made
    check_traffic(made.github.traffic)


def test_merges_are_stored_and_a_regression_gets_a_page_an_issue_and_a_bisection(act, world):
    for change in (hasty, slower):
        push = world.merge(change(world))
        act.run(world, push)
        act.run(world, world.finished(push), "abreast-history.yml").expect(store=PASSED)
    assert world.repo.git("rev-list", "--count", "abreast-data") == "2"

    act.run(world, world.dispatch(), "abreast-history.yml").expect(issues=PASSED, publish=PASSED)
    [deployment] = world.github.deployments
    assert deployment["pages_build_version"] == world.repo.git("rev-parse", "abreast-data")
    (issue,) = world.github.issues
    assert push.commit[:7] in issue["title"] and "| dispatch-count |" in issue["body"]

    asked = world.say("/abreast bisect", issue=issue)
    act.run(world, asked, "abreast-commands.yml").expect(obey=PASSED, route=PASSED, bisect=PASSED, answer=PASSED)
    assert f"### Culprit: {push.commit[:12]}" in world.reply
