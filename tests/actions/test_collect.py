import pytest

from abreast.actions import watching
from abreast.actions.publish import publish
from abreast.plan.reuse import leg_key
from tests.actions.workflow import commits
from tests.compare.builders import benchmark, causes, failed, results, timed
from tests.github.fake import zipped


@pytest.fixture
def started(flow):
    event = flow.open({"a.c": ""}, body="benchmarks: all")
    return event, flow.plan(event)


def watch(flow, event, then=()):
    """Each of `then` happens during one pause. Returns the comments that were shown, and the bundle that is left."""
    shown, steps = [], list(then)

    def show(bundle):
        publish(bundle, final=False, summary=False)
        shown.append(flow.comment)

    with flow.step(event) as (client, trigger):
        client.sleep = lambda seconds: (flow.github.waits.append(seconds), steps and steps.pop(0)())
        return shown, watching.watch(client, trigger, show)


def test_a_cancelled_job_fails_the_gate_which_says_whose_results_are_missing(flow, started):
    flow.finish(*started, "cpu")
    flow.github.set_job(started[0].run["id"], "gpu", "completed", "cancelled")
    assert causes(flow.gate(started[0])) == ["missing"]
    assert "gpu" in flow.comment
    assert "its job was cancelled" in flow.comment


def test_a_shard_that_sends_anothers_results_fails_the_gate(flow, started):
    flow.finish(*started, "cpu")
    anothers = results(timed("bert1", 10, 10), **commits(started[1]))
    flow.finish(*started, "gpu", {"results.json": anothers.model_dump_json()})
    assert {shard.target: shard.state for shard in flow.gate(started[0]).shards} == {
        "cpu": "duplicate",
        "gpu": "missing",
    }


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"not a zip", "not a sound zip file"),
        (zipped({"results.json": "x" * 999}).replace(b"\xab", b"\xac"), "not a sound zip file"),
        ({"../results.json": "{}"}, "lacks results.json"),
        ({"results.json": '{"tool": "x"'}, "not valid JSON"),
        ({"results.json": '{"format": 3}'}, "Upgrade abreast"),
        ({"results.json": " " * 20_000}, "larger than the limit"),
    ],
    ids=range(6),
)
def test_a_bad_artifact_loses_only_its_own_results(flow, started, monkeypatch, content, why):
    monkeypatch.setattr("abreast.actions.bundle.MAX_JSON_BYTES", 10_000)
    flow.finish(*started, "cpu")
    flow.finish(*started, "gpu", content)
    report = flow.gate(started[0])
    assert (causes(report), {row.target for row in report.rows}) == (["missing"], {"cpu"})
    assert why in report.shards[1].message


@pytest.mark.parametrize(("status", "headers"), [(503, {}), (200, {"Content-Length": 9999})], ids=["down", "cut short"])
def test_a_download_that_breaks_is_tried_again_and_its_signature_is_not_logged(flow, started, capsys, status, headers):
    for name in ("cpu", "gpu"):
        flow.finish(*started, name)
    flow.github.fail("GET", "/blobs/", status, times=2, headers=headers)
    assert flow.gate(started[0]).passed
    assert "secret" not in capsys.readouterr().err


def test_a_broken_plan_job_does_not_pass_the_gate(flow):
    assert causes(flow.gate(flow.open({"a.c": ""}, labels=["benchmarks:gpu"]))) == ["missing"]


def test_running_the_failed_jobs_again_keeps_the_others_results_and_reads_the_live_description(flow, started):
    event, plan = started
    flow.latency = 13
    flow.finish(event, plan, "cpu")
    assert causes(flow.gate(event)) == ["missing", "regression"]
    flow.edit("benchmarks: all\naccept-regression: *")
    flow.finish(flow.rerun(event), plan, "gpu")
    assert flow.gate(event).passed


@pytest.mark.parametrize("how", ["label", "models", "acceptance"])
def test_a_run_does_not_pass_on_a_request_that_changed_while_it_ran(flow, how):
    flow.latency = 10 if how == "models" else 13  # A finding would keep the wider request in the plan.
    event = flow.open({"a.c": ""}, body="benchmarks: cpu\naccept-regression: *")
    flow.finish(event, flow.plan(event), "cpu")
    if how == "label":
        later = flow.label("benchmarks:gpu")
    else:
        later = flow.edit(flow.pull["body"] + "\nbenchmark-models: bert*" if how == "models" else "benchmarks: cpu")
    assert causes(flow.gate(event)) == ["regression" if how == "acceptance" else "missing"]
    assert how == "acceptance" or "asked for after this run began" in flow.comment
    assert flow.run(later) == {"label": (["gpu"], True), "models": (["cpu"], True), "acceptance": ([], False)}[how]


def test_an_unrelated_label_during_a_run_changes_nothing(flow, started):
    for name in ("cpu", "gpu"):
        flow.finish(*started, name)
    flow.label("bug")
    report = flow.gate(started[0])
    assert (report.passed, report.plan_notes) == (True, started[1].notes)


def test_running_all_jobs_again_does_not_fall_back_on_the_old_results(flow, started):
    event, plan = started
    for name in ("cpu", "gpu"):
        flow.finish(event, plan, name)
    flow.finish(event, flow.plan(flow.rerun(event)), "cpu")
    assert causes(flow.gate(event)) == ["missing"]
    assert [reason.text for reason in flow.gate(flow.rerun(event)).reasons] == [
        "Incomplete results: gpu: no job has sent them"
    ]


def test_what_has_finished_is_shown_while_another_runner_is_offline(flow, started):
    event, plan = started
    flow.github.set_job(event.run["id"], "cpu", "in_progress")
    flow.github.set_job(event.run["id"], "gpu", "queued")
    flow.latency = 10
    [shown], left = watch(flow, event, [lambda: None, lambda: flow.finish(event, plan, "cpu")])
    assert "1 unchanged" in shown
    assert "gpu" in shown
    assert left.expired == [leg_key(plan.legs[1], plan)]
    assert 120 * 60 <= sum(flow.github.waits) < 125 * 60
    assert len(flow.github.waits) < 60

    flow.github.set_job(event.run["id"], "gpu", "completed", "cancelled")
    assert causes(flow.gate(event)) == ["missing"]
    assert "no runner took it (self-hosted)" in flow.comment


def test_a_job_that_waits_behind_another_of_its_run_does_not_expire(flow):
    flow.merge({"abreast.toml": "queue-timeout = 1\n[targets.gpu]\nengine = 'iree'\nshards = 2"})
    event = flow.open({"a.c": ""}, labels=["benchmarks:gpu"])
    plan = flow.plan(event)
    flow.github.set_job(event.run["id"], "gpu 1of2", "in_progress")
    flow.github.set_job(event.run["id"], "gpu 2of2", "queued")
    ends = [lambda name=leg.id: flow.finish(event, plan, name) for leg in plan.legs]
    assert watch(flow, event, [lambda: None] * 10 + ends)[1].expired == []


def test_watching_ends_without_a_word_when_the_gate_can_take_over(flow, started):
    event, plan = started
    flow.github.set_job(event.run["id"], "cpu", "in_progress")
    assert watch(flow, event, [lambda: [flow.finish(event, plan, name) for name in ("cpu", "gpu")]]) == (
        [],
        watching.Watched([]),
    )


def test_a_job_that_was_killed_with_nothing_pending_fails_the_gate_and_a_label_does_not_wash_that_out(flow, started):
    for name in ("cpu", "gpu"):
        flow.finish(*started, name)
    flow.github.set_job(started[0].run["id"], "gpu", "completed", "failure")
    report = flow.gate(started[0])
    assert (causes(report), {row.target for row in report.rows}) == (["missing"], {"cpu", "gpu"})
    assert "may be incomplete" in flow.comment
    assert flow.run(flow.label("bug")) == ([], False)


def test_a_job_that_failed_for_a_failure_that_base_shares_does_not_block(flow, started):
    flow.finish(*started, "gpu")
    shared = results(benchmark("a", failed(), failed()), timed("b", 10, 10), **commits(started[1]))
    flow.finish(*started, "cpu", {"results.json": shared.model_dump_json()})
    flow.github.set_job(started[0].run["id"], "cpu", "completed", "failure")
    assert flow.gate(started[0]).passed
