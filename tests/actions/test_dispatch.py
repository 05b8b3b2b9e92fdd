import json

import pytest

from abreast.actions.dispatch import outputs
from tests.actions.workflow import CONFIG
from tests.support import invoke

CHANGE = {"a.c": "1"}


def test_the_base_is_the_merge_commits_first_parent_and_never_the_previous_push(flow):
    flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.merge({"faster.c": ""})
    event = flow.push({"a.c": "2"})
    plan = flow.plan(event)
    assert (plan.base, plan.head) == (flow.repo.git("rev-parse", "main"), flow.pull["head"]["sha"])
    assert (plan.origin.checkout, plan.origin.cache_scope) == (event.commit, "pr-7")


def test_a_label_starts_only_what_is_missing_on_the_same_merge_commit_though_main_has_moved(flow):
    first = flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.run(first)
    flow.merge({"other.c": ""})
    event = flow.label("benchmarks:gpu")
    plan = flow.plan(event)
    assert ([leg.id for leg in plan.matrix.include], [leg.id for leg in plan.reused]) == (["gpu"], ["cpu"])
    assert plan.origin.checkout == first.commit != event.commit


def test_no_unrelated_event_measures_again_or_turns_red_to_green_and_an_acceptance_only_judges_again(flow):
    flow.latency = 13
    assert flow.run(flow.open(CHANGE, labels=["benchmarks:gpu"])) == (["gpu"], False)
    flow.latency = 10
    assert flow.run(flow.label("bug")) == ([], False)
    assert flow.run(flow.edit("A better description.")) == ([], False)
    assert flow.run(flow.edit("ci-exatcly: build")) == ([], False)
    assert flow.run(flow.edit("accept-regression: bert*")) == ([], True)
    assert flow.run(flow.unlabel("benchmarks:gpu")) == ([], True)
    assert flow.run(flow.edit("")) == ([], False)
    assert flow.run(flow.label("benchmarks:gpu")) == ([], False)


def test_planning_costs_no_more_requests_after_many_labels(flow):
    flow.run(flow.open(CHANGE, labels=["benchmarks:cpu"]))
    costs = []
    for name in "abcd":
        flow.github.traffic.clear()
        flow.plan(flow.label(name))
        costs.append(len(flow.github.traffic))
    assert costs[1] == costs[-1] <= 14


@pytest.mark.parametrize("cause", ["push", "reopening", "re-run", "base branch", "models", "expiry"])
def test_results_are_measured_again_after(flow, cause):
    first = flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.run(first)
    if cause == "base branch":
        flow.repo.git("branch", "release")
        flow.pull["base"]["ref"] = "release"
    for artifact in flow.github.artifacts:
        artifact["expired"] = cause == "expiry"
    event = {
        "push": lambda: flow.push({"a.c": "2"}),
        "reopening": lambda: flow.on_pull("reopened"),
        "re-run": lambda: flow.rerun(first),
        "models": lambda: flow.edit("benchmark-models: bert*"),
    }.get(cause, lambda: flow.edit("x"))()
    assert flow.run(event) == (["cpu"], True)


def test_a_forks_run_on_the_same_commit_is_not_reused(flow):
    theirs = flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.run(theirs)
    theirs.run["head_repository"] = {"full_name": "stranger/compiler"}
    assert flow.run(flow.label("bug"))[0] == ["cpu"]


def test_a_re_run_counts_the_live_label(flow):
    event = flow.open(CHANGE)
    assert flow.run(event) == ([], True)
    assert flow.github.comments == []
    flow.label("benchmarks:gpu")
    assert flow.run(flow.rerun(event)) == (["gpu"], True)


def test_own_jobs_run_once_for_a_commit_and_their_failure_stays(flow):
    assert flow.run(flow.open(CHANGE), failing=["test"]) == (["build", "test"], False)
    assert flow.run(flow.label("bug"), failing=[]) == ([], False)
    assert flow.run(flow.edit("ci-skip: test"), failing=[]) == ([], False)
    assert flow.run(flow.edit("ci-extra: asan"), failing=[]) == (["asan", "build"], False)
    assert flow.run(flow.push({"a.c": "2"}), failing=[]) == (["asan", "build", "test"], True)


def test_running_a_failed_own_job_again_keeps_the_merge_commit_that_it_builds_and_the_earlier_results(flow):
    first = flow.open(CHANGE, labels=["benchmarks:cpu"])
    flow.run(first, failing=[])
    flow.merge({"other.c": ""})
    event = flow.edit("ci-extra: asan\nbenchmarks: gpu")
    assert flow.run(event, failing=["asan"]) == (["asan", "build", "gpu"], False)

    needs = {"build": "success", "asan": "success", "test": "skipped"}
    plan = flow.plan(flow.rerun(event), needs)
    assert plan.origin.checkout == first.commit != event.commit
    assert [leg.id for leg in plan.matrix.include] == ["gpu"]
    flow.finish(event, plan, "gpu")
    assert flow.gate(event, needs).passed
    assert flow.run(flow.rerun(event), failing=[]) == (["asan", "build", "test", "cpu", "gpu"], True)


def test_mending_a_typo_starts_the_jobs_that_it_held_back(flow):
    assert flow.run(flow.open(CHANGE, body="ci-exactly: tset"), failing=[]) == ([], False)
    assert 'Did you mean "test"?' in flow.comment
    assert flow.run(flow.edit("ci-exactly: test"), failing=[]) == (["build", "test"], True)
    assert "Did you mean" not in flow.comment


def test_a_failed_build_holds_back_what_needs_it_and_no_label_builds_again(flow):
    assert flow.run(flow.open(CHANGE, body="benchmarks: all"), failing=["build"]) == (["build", "cpu"], False)
    assert "it needs build" in flow.comment
    assert flow.run(flow.label("bug"), failing=[]) == ([], False)


@pytest.mark.parametrize("needs", [{"build": "success", "test": "skipped"}, {"lint": "failure"}, {"asan": "cancelled"}])
def test_a_planned_job_that_was_skipped_and_any_job_that_failed_fail_the_gate(flow, needs):
    event = flow.open(CHANGE)
    flow.plan(event, needs)
    assert not flow.gate(event, needs).passed


def test_a_workflow_that_only_plans_does_not_start_its_jobs_again_for_a_label(flow):
    assert outputs(flow.plan(flow.open(CHANGE), artifact="jobs"))["jobs"] == ["build", "test"]
    assert outputs(flow.plan(flow.label("bug"), artifact="jobs"))["jobs"] == []


@pytest.mark.parametrize(
    ("role", "can_write"), [("admin", True), ("maintain", True), ("write", True), ("triage", False), ("read", False)]
)
def test_write_access_is_asked_of_github(flow, role, can_write):
    flow.github.roles["stranger"] = role
    plan = flow.plan(flow.open(CHANGE, body="Accept_Regression: *", fork=True))
    assert (plan.author, plan.author_can_write, plan.accepted) == ("stranger", can_write, ["*"] * can_write)


@pytest.mark.parametrize("status", [403, 404])
def test_a_lookup_that_fails_never_counts_as_write_access(flow, status):
    flow.github.fail("GET", "/permission", status, message="No")
    assert not flow.plan(flow.open(CHANGE)).author_can_write


def test_results_that_are_reused_keep_their_base_where_no_merge_commit_pins_it(flow):
    flow.open(CHANGE, labels=["benchmarks:cpu"])
    first, merge_base = flow.pull["head"]["sha"], flow.repo.git("rev-parse", "main")
    stale = flow.pull["merge_commit_sha"]
    event = flow.push({"a.c": "2"})
    event.commit = stale
    assert flow.run(event) == (["cpu"], True)

    flow.repo.git("merge", "--quiet", "--ff-only", first)
    event = flow.label("bug")
    plan = flow.plan(event)
    assert (plan.checkout, plan.base, plan.matrix.include) == (flow.pull["head"]["sha"], merge_base, [])
    assert flow.gate(event).passed


def test_a_renamed_file_counts_under_both_names_and_too_many_files_skip_nothing(flow):
    flow.open({"a.md": ""})
    assert flow.plan(flow.on_pull("synchronize")).jobs == []
    flow.pull["files"] = [{"filename": "a.md", "previous_filename": "a.c"}]
    assert flow.plan(flow.on_pull("synchronize")).jobs == ["build", "test"]
    flow.pull["files"] = [{"filename": f"{number}.md"} for number in range(3001)]
    assert flow.plan(flow.on_pull("synchronize")).jobs == ["build", "test"]


def test_a_broken_config_is_an_error_on_head_and_a_warning_on_base(flow):
    flow.merge({"abreast.toml": "[targets"})
    assert flow.run(flow.open(CHANGE)) == ([], False)
    assert "not valid TOML" in flow.comment
    assert flow.run(flow.push({"abreast.toml": CONFIG.encode("utf-8-sig")})) == ([], True)
    assert "Base's config is not used" in flow.comment


def test_a_broken_base_does_not_let_head_choose_the_gates_policy(flow):
    flow.merge({"abreast.toml": "[targets"})
    flow.latency = 13
    event = flow.open({"abreast.toml": CONFIG + "[gate]\nfail-on = []"}, labels=["benchmarks:cpu"])
    assert flow.run(event) == (["cpu"], False)


def test_the_plans_summary_adds_nothing_to_an_authors_words(flow):
    with flow.step(flow.open(CHANGE, body="skip-ci: a|b")):
        invoke("plan")
    assert "`a|b`" in flow.summary


def test_after_a_merge_the_base_is_what_was_there_before_and_the_cache_is_trusted(flow):
    before = flow.repo.git("rev-parse", "main")
    flow.merge(CHANGE)
    event = flow.merge({"a.c": "2"})
    event.payload["before"] = before
    plan = flow.plan(event)
    assert (plan.base, plan.benchmarks, plan.origin.cache_scope) == (before, ["cpu", "gpu"], None)
    forced = flow.event("push", {"before": "f" * 40, "forced": True})
    assert flow.plan(forced).base == flow.repo.git("rev-parse", "main~")
    assert flow.plan(flow.event("schedule", {})).base is None


def test_a_merge_queue_runs_the_usual_jobs_on_what_changed(flow):
    base = flow.repo.git("rev-parse", "main")
    for files, jobs in (({"a.md": ""}, []), (CHANGE, ["build", "test"])):
        plan = flow.plan(flow.event("merge_group", {"merge_group": {"base_sha": base}}, flow.repo.commit(files)))
        assert (plan.jobs, plan.benchmarks, plan.origin.cache_scope) == (jobs, [], "merge-queue")


def test_a_dispatch_compares_a_branch_with_where_it_left_main_and_does_not_trust_it(flow):
    left = flow.repo.git("rev-parse", "main")
    flow.open(CHANGE)
    flow.merge({"b.c": ""})
    plan = flow.plan(flow.dispatch(head="change", targets="gpu", models="bert*, gpt"))
    assert (plan.head, plan.base) == (flow.pull["head"]["sha"], left)
    assert [(leg.id, leg.models) for leg in plan.legs] == [("gpu", ["bert*", "gpt"])]
    assert plan.origin.cache_scope
    assert flow.plan(flow.dispatch(base="change")).origin.cache_scope
    on_main = flow.plan(flow.dispatch())
    assert (on_main.base, on_main.origin.cache_scope) == (left, None)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"pull_request": "7"}, "must be the full SHA"),
        ({"pull_request": "7", "head": "change"}, "must be the full SHA"),
        ({"pull_request": "7", "base": "main"}, "Leave the input base empty"),
        ({"pull_request": "8"}, "no pull request 8"),
        ({"pull_request": "seven"}, "Give a number"),
        ({"head": "nowhere"}, '"nowhere" is not a branch'),
        ({"targets": "gpi"}, 'Did you mean "gpu"'),
    ],
)
def test_a_wrong_dispatch_says_what_to_give(flow, inputs, message):
    flow.open(CHANGE)
    assert message in flow.plan(flow.dispatch(**inputs)).error


def test_a_dispatch_on_a_pull_request_that_conflicts_runs_its_head(flow):
    flow.open(CHANGE)
    flow.pull["merge_commit_sha"], head = None, flow.pull["head"]["sha"]
    plan = flow.plan(flow.dispatch(pull_request="#7", head=head))
    assert (plan.origin.checkout, plan.base) == (head, flow.repo.git("rev-parse", "main"))


def test_the_command_writes_outputs_with_nothing_of_the_description_in_them(flow):
    event = flow.open(CHANGE, body="benchmark-models: secret*\nskip-ci\nci-skip: test")
    with flow.step(event):
        printed = json.loads(invoke("plan").stdout)
    written = dict(line.split("=", 1) for line in (flow.folder / "outputs").read_text().splitlines())
    assert (written["jobs"], written["legs"], written["head"]) == ('["build"]', "2", event.commit)
    assert "secret" not in str(written.values())
    assert printed["matrix"]["include"][0]["models"] == ["secret*"]
    assert "test does not run: ci-skip on line 3" in flow.summary


def test_a_container_shares_the_hosts_locks_and_the_runners_choice_of_a_gpu(flow):
    event = flow.open({"abreast.toml": CONFIG + 'container = { image = "rocm/dev" }'}, body="benchmarks: all")
    cpu, gpu = outputs(flow.plan(event))["matrix"]["include"]
    assert cpu["container"] is None
    assert gpu["container"]["volumes"] == ["/tmp/abreast-locks:/tmp/abreast-locks"]
    assert "--env CUDA_VISIBLE_DEVICES" in gpu["container"]["options"]


def test_after_a_change_of_base_the_merge_into_the_old_one_is_not_measured(flow):
    flow.repo.git("branch", "release")
    flow.merge({"new.c": ""})
    flow.repo.git("switch", "--quiet", "release")
    release = flow.repo.commit({"fix.c": ""})
    flow.open({"a.c": ""}, labels=["benchmarks:cpu"])
    flow.pull["base"]["ref"] = "release"
    stale = flow.on_pull("edited")
    plan = flow.plan(stale)
    assert (plan.checkout, plan.base) == (flow.pull["head"]["sha"], release)

    flow._merge_again()
    plan = flow.plan(flow.rerun(stale))
    assert (plan.checkout, plan.base) == (flow.pull["merge_commit_sha"], release)


def test_a_dispatch_runs_no_forks_code(flow):
    flow.open({"a.c": ""}, fork=True)
    head = flow.pull["head"]["sha"]
    flow.repo.git("update-ref", "refs/pull/7/head", head)
    assert "/abreast run" in flow.plan(flow.dispatch(targets="cpu", pull_request="7", head=head)).error
    for inputs in ({"head": head}, {"base": head}, {"head": "refs/pull/7/head"}):
        assert "runs no fork's code" in flow.plan(flow.dispatch(targets="cpu", **inputs)).error


def test_a_dispatch_leaves_the_checks_verdict_and_says_that_it_is_not_one(flow):
    flow.latency = 30
    flow.run(flow.open({"a.c": ""}, labels=["benchmarks:gpu"]))
    flow.latency = 10
    flow.run(flow.dispatch(targets="cpu", pull_request="7", head=flow.pull["head"]["sha"]))
    check, dispatched = (comment["body"] for comment in flow.github.comments)
    assert "check fails" in check and "does not affect the check" in dispatched


@pytest.mark.parametrize("fork", [False, True])
def test_the_outputs_say_whose_code_runs(flow, fork):
    def said(event):
        found = outputs(flow.plan(event))
        return found["pull-request"], found["trusted"], found["secrets"]

    assert said(flow.merge({})) == ("", True, True)
    assert said(flow.open({"a.c": ""}, fork=fork)) == (7, False, not fork)
