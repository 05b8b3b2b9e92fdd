"""A finding stands for its commit when the request is withdrawn."""

import pytest

from tests.actions.workflow import CONFIG

CHANGE = {"a.c": "1"}


@pytest.fixture
def regressed(flow):
    flow.latency = 13
    event = flow.open(CHANGE, body="benchmarks: cpu")
    assert flow.run(event) == (["cpu"], False)
    return event


@pytest.mark.parametrize("body", ["", "skip-ci: no need", "benchmarks: cpu\nbenchmark-models: gpt"])
def test_a_regression_stands_until_it_is_accepted(flow, regressed, body):
    assert flow.run(flow.edit(body)) == ([], False)
    assert "1 regressed" in flow.comment
    assert "Withdrawing a request" in flow.comment
    assert flow.run(flow.label("bug")) == ([], False)
    assert flow.run(flow.edit("accept-regression: bert*")) == ([], True)
    assert flow.run(flow.edit("")) == ([], False)


def test_a_push_starts_afresh(flow, regressed):
    flow.run(flow.edit(""))
    assert flow.run(flow.push({"a.c": "2"})) == ([], True)


def test_a_plan_that_failed_hands_the_finding_on(flow, regressed):
    flow.run(flow.edit("ci-exatcly: test"))
    assert flow.run(flow.edit("")) == ([], False)


@pytest.mark.parametrize("how", ["reopening", "re-run", "base branch", "expiry", "unreadable plan"])
def test_where_results_cannot_be_reused_the_finding_is_measured_again(flow, regressed, how):
    withdrawn = flow.edit("")
    flow.run(withdrawn)
    if how == "base branch":
        flow.repo.git("branch", "release")
        flow.pull["base"]["ref"] = "release"
    for artifact in flow.github.artifacts:
        artifact["expired"] = how == "expiry" and artifact["run"] == regressed.run["id"]
        if how == "unreadable plan" and artifact["run"] == withdrawn.run["id"]:
            artifact["zip"] = b"junk"
    events = {"reopening": lambda: flow.on_pull("reopened"), "re-run": lambda: flow.rerun(regressed)}
    assert flow.run(events.get(how, lambda: flow.edit("x"))()) == (["cpu"], False)


def test_only_clean_results_end_a_finding_and_a_cancelled_re_run_does_not(flow, regressed):
    flow.run(flow.edit(""))
    flow.plan(flow.rerun(regressed))
    flow.github.set_job(regressed.run["id"], "cpu", "completed", "cancelled")
    flow.latency = 10
    assert flow.run(flow.label("bug")) == (["cpu"], True)
    plan = flow.plan(flow.label("docs"))
    assert (plan.legs, plan.origin.launches) == ([], [])


def test_a_request_that_is_withdrawn_during_its_run_is_still_judged(flow):
    flow.latency = 13
    event = flow.open(CHANGE, body="benchmarks: cpu")
    flow.finish(event, flow.plan(event), "cpu")
    later = flow.edit("")
    assert not flow.gate(event).passed
    assert flow.run(later) == ([], False)


def test_one_shards_finding_keeps_its_whole_target_and_no_other(flow):
    flow.merge({"abreast.toml": CONFIG + "shards = 2"})
    event = flow.open(CHANGE, body="benchmarks: all")
    plan = flow.plan(event)
    for name, flow.latency in {"cpu": 10, "gpu 1of2": 10, "gpu 2of2": 13}.items():
        flow.finish(event, plan, name)
    plan = flow.plan(flow.edit(""))
    assert ([leg.id for leg in plan.reused], plan.matrix.include) == (["gpu 1of2", "gpu 2of2"], [])


def test_unreadable_results_stand(flow):
    event = flow.open(CHANGE, body="benchmarks: cpu")
    flow.finish(event, flow.plan(event), "cpu", b"junk")
    assert flow.run(flow.edit("")) == ([], False)


@pytest.mark.parametrize(("conclusion", "started"), [("failure", ["gpu"]), ("cancelled", [])])
def test_a_job_that_failed_without_results_runs_again_and_a_cancelled_one_does_not(flow, conclusion, started):
    event = flow.open(CHANGE, body="benchmarks: gpu")
    flow.plan(event)
    flow.github.set_job(event.run["id"], "gpu", "completed", conclusion)
    assert flow.run(flow.edit("")) == (started, True)


@pytest.mark.parametrize(("latency", "models"), [(10, []), (13, [["bert*"]])])
def test_a_mistyped_glob_goes_with_its_request(flow, latency, models):
    flow.latency = latency
    assert flow.run(flow.open(CHANGE, body="benchmarks: cpu\nbenchmark-models: bert*, gtp")) == (["cpu"], False)
    assert [leg.models for leg in flow.plan(flow.edit("")).legs] == models


def test_an_optional_targets_regression_does_not_stand(flow):
    flow.merge({"abreast.toml": CONFIG + "required = false"})
    flow.latency = 13
    flow.run(flow.open(CHANGE, body="benchmarks: gpu"))
    assert flow.plan(flow.edit("")).legs == []


def test_an_own_job_that_failed_stands_until_it_succeeds(flow):
    assert flow.run(flow.open(CHANGE, body="ci-extra: asan"), failing=["asan"]) == (["asan", "build", "test"], False)
    assert flow.run(flow.edit(""), failing=[]) == ([], False)
    assert flow.run(flow.on_pull("reopened"), failing=["asan"]) == (["asan", "build", "test"], False)
    assert flow.run(flow.on_pull("reopened"), failing=[]) == (["asan", "build", "test"], True)
    assert flow.run(flow.on_pull("reopened"), failing=[]) == (["build", "test"], True)
