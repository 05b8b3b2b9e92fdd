"""What the workflows run: storing a finished run, keeping issues, and routing a bisection."""

import json

import pytest

from abreast.schema.plan import Plan
from tests.github.conformance import check_traffic
from tests.github.fake import PERSONAL_TOKEN, STRANGER, FakeGitHub
from tests.github.world import World
from tests.history.making import counted, extend, results, run
from tests.support import invoke, write


@pytest.fixture
def world(repo, monkeypatch):
    made = World(repo)
    monkeypatch.setattr("abreast.retries.TRIES", 2)
    with made.github.serving():
        for name, value in made.github.env.items():
            monkeypatch.setenv(name, value)
        yield made
    check_traffic(made.github.traffic)


def report(world, event, commit):
    files = {"plan.json": Plan().model_dump_json(), "results/000.json": results(commit, {"a": 1.0}).model_dump_json()}
    world.github.add_artifact(event.run["id"], "abreast-report-1", files)


def ingest(world, event, folder, status=0):
    return invoke("ci", "ingest", cwd=world.repo.root, env=event.variables(world.github, folder), status=status)


def test_a_finished_push_is_stored_once_and_one_with_no_results_is_no_error(world, remote, tmp_path):
    push = world.merge({"a": "1"})
    finished = world.finished(push)
    assert "no results to store" in ingest(world, finished, tmp_path).stdout
    report(world, push, push.commit)
    for _ in range(2):
        ingest(world, finished, tmp_path)
    assert remote.run("log", "--format=%s", "abreast-data") == f"Add the results of {push.commit[:12]}"


@pytest.mark.parametrize("fork", [False, True])
def test_a_pull_requests_run_never_writes_even_if_it_claims_mains_commit(world, remote, tmp_path, fork):
    main = world.merge({"a": "1"}).commit
    pull = world.open({"a": "2"}, fork=fork)
    report(world, pull, main)
    assert "not trusted" in ingest(world, world.finished(pull), tmp_path, status=2).stderr
    assert remote.find("abreast-data") is None


def test_adding_under_actions_takes_only_a_trusted_events_own_commits(world, store, history, tmp_path, monkeypatch):
    push = world.merge({"a": "1"})
    pull = world.open({"a": "2"})
    for event, commit, status, said in [
        (pull, push.commit, 2, "pull_request are not trusted"),
        (world.dispatch(pull_request="7"), push.commit, 2, "not trusted"),
        (push, pull.commit, 2, "is not this run's"),
        (push, push.commit, 0, "Stored 1 of 1"),
    ]:
        assert store.files() == {}
        for name, value in event.variables(world.github, tmp_path).items():
            monkeypatch.setenv(name, value)
        write(tmp_path, {"r.json": results(commit, {"a": 1.0}).model_dump_json()})
        assert said in history("add", tmp_path / "r.json", status=status).output


def test_a_bisection_is_routed_to_its_targets_runner(repo, tmp_path):
    write(
        repo.root,
        {"abreast.toml": '[targets.mi300]\nengine = "iree"\nruns-on = ["self-hosted", "mi300"]\nshards = 2\n'},
    )
    invoke("ci", "route", "--", "mi300", cwd=repo.root, env={"GITHUB_OUTPUT": str(tmp_path / "out")})
    leg = json.loads((tmp_path / "out").read_text().removeprefix("leg="))
    assert leg["runs-on"] == ["self-hosted", "mi300"] and "iree" in leg["extras"] and leg["container"] is None


@pytest.fixture
def grow(repo, store):
    """Add a commit for each value in the models' lists. Whole numbers are dispatch counts, and others latencies."""

    def add(**models):
        line = extend(repo.root, max(map(len, models.values())), subject="Fuse @someone's ops, for #12 ({})".format)
        for at, commit in enumerate(line):
            now = {name: values[at] for name, values in models.items()}
            figures = {name: {"dispatch-count": counted(v)} if isinstance(v, int) else v for name, v in now.items()}
            store.add([run(commit, figures)])
        return line

    return add


def test_one_commit_that_slows_many_benchmarks_gets_one_issue_and_never_a_second(world, grow, history):
    line = grow(a=[10.0] * 10 + [11.0] * 10, b=[10.0] * 11 + [15.0] * 9, c=[10.0] * 10 + [5.0] * 10)
    history("issues")
    (issue,) = world.github.issues
    assert issue["title"] == f"b/default/cpu latency regressed 50.0%↑ at {line[11][:7]}, with 1 more"
    assert "c/default/cpu" not in issue["body"] and "`@someone's`" in issue["body"]
    assert (
        f"abreast bisect --good {line[8][:12]} --bad {line[13][:12]} --target cpu --model b/default/cpu"
        in issue["body"]
    )

    grow(a=[11.0] * 5, b=[15.0] * 5, c=[5.0] * 5)
    world.github.traffic.clear()
    assert "Already open" in history("issues").stdout
    assert {call.verb for call in world.github.traffic} == {"GET"}


def test_a_closed_unlabelled_or_renamed_finding_is_not_opened_again(world, repo, grow, history):
    grow(old=[10, 10, 12])
    history("issues")
    world.github.issues[0] |= {"state": "closed", "labels": []}
    grow(new=[12, 12])
    write(repo.root, {"abreast.toml": '[aliases]\nold = "new"\n'})
    assert "Already closed" in history("issues").stdout
    assert len(world.github.issues) == 1


def test_the_next_commits_regression_is_a_finding_of_its_own(world, grow, history):
    grow(a=[10, 12])
    history("issues")
    grow(a=[20])
    history("issues")
    assert [issue["title"].split()[3] for issue in world.github.issues] == ["20.0%↑", "66.7%↑"]


def test_a_drift_that_goes_on_updates_its_issue(world, grow, history):
    def ramp(start, end):
        return [100 * 1.002**step + 0.3 * (-1) ** step for step in range(start, end)]

    grow(a=ramp(0, 50))
    history("issues")
    first = world.github.issues[0]["title"]
    grow(a=ramp(50, 80))
    assert "Updated" in history("issues").stdout
    (issue,) = world.github.issues
    assert "drifted" in first and "drifted" in issue["title"] and issue["title"] != first


def test_a_regression_that_was_mended_or_is_long_past_gets_no_issue(world, grow, history):
    grow(mended=[10] * 100 + [20, 20, 10], past=[10] + [20] * 102)
    assert "No recent regression" in history("issues").stdout


def test_a_post_that_worked_but_answered_502_is_not_repeated(world, grow, history):
    grow(a=[10, 12])
    world.github.fail("POST", "/issues", 502, after=True)
    history("issues")
    assert len(world.github.issues) == 1


def test_an_issue_on_page_two_or_from_a_personal_token_is_still_found(world, grow, history, monkeypatch):
    grow(a=[10, 12])
    monkeypatch.setenv("GITHUB_TOKEN", PERSONAL_TOKEN)
    history("issues")
    world.github.issues += [world.github.issues[0] | {"number": 1000 + at, "body": None} for at in range(120)]
    assert "Already open" in history("issues").stdout


def test_a_stranger_cannot_silence_a_finding_with_its_mark(world, grow, history):
    grow(a=[10, 12])
    history("issues")
    world.github.issues[0] |= {"user": STRANGER, "labels": [], "state": "closed"}
    assert "Opened" in history("issues").stdout


def test_many_findings_are_opened_ten_at_a_time_worst_first(world, grow, history):
    grow(a=[100 * 2**step - step for step in range(13)])
    assert "2 smaller findings wait" in history("issues").stdout
    history("issues")
    assert len({issue["title"] for issue in world.github.issues}) == len(world.github.issues) == 12


@pytest.mark.parametrize(("site_is_public", "keys"), [(False, ""), (True, "[history]\npublic-dashboard = true")])
def test_a_private_repositorys_dashboard_is_not_published_to_the_world_unasked(repo, tmp_path, site_is_public, keys):
    repo.commit({"abreast.toml": ""})
    repo.git("remote", "add", "origin", str(repo.root))
    with FakeGitHub().serving() as github:
        github.is_private = True
        refused = invoke("ci", "site", tmp_path / "site.tar", cwd=repo.root, env=github.env, status=2)
        assert "public-dashboard" in refused.stderr and not (tmp_path / "site.tar").exists()
        github.site_is_public = site_is_public
        repo.commit({"abreast.toml": keys})
        invoke("ci", "site", tmp_path / "site.tar", cwd=repo.root, env=github.env)
    assert b"./index.html" in (tmp_path / "site.tar").read_bytes()


def test_the_digest_is_posted_once_a_week_on_one_issue_that_is_no_finding(world, repo, grow, history):
    grow(a=[10, 12])
    write(repo.root, {"abreast.toml": "[history]\ndigest = true\n"})
    for _ in range(2):
        assert "Passed over" not in history("issues").stderr
    [comment] = world.github.comments
    assert len(world.github.issues) == 2 and "a/default/cpu dispatch-count 20.0%↑" in comment["body"]
