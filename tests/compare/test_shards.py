import pytest

from abreast.compare.judge import judge
from abreast.schema.gate import GatePolicy
from abreast.schema.plan import Plan
from abreast.schema.results import SideFacts
from abreast.schema.settings.expectations import Xfail
from tests.compare.builders import benchmark, causes, exact, failed, leg, passed, plan, results, row, timed

FINE = results(timed("m", 10, 10))


def states(report):
    return {shard.name: shard.state for shard in report.shards}


def test_a_cancelled_job_fails_the_gate_by_name_and_the_others_are_still_judged():
    report = judge([FINE], plan(leg(), leg("cuda"), absent={"cuda-measure-1/1": "cancelled"}))

    assert [reason.text for reason in report.reasons] == ["Incomplete results: cuda: cancelled"]
    assert row(report, "m").verdict == "unchanged"
    assert not report.waiting


def test_failed_planning_fails_the_gate():
    assert [reason.text for reason in judge([], Plan(error="no job foo")).reasons] == ["Planning failed: no job foo"]


def test_a_plan_that_asks_for_nothing_passes():
    assert judge([], Plan()).passed


def test_a_pending_job_keeps_the_gate_waiting_only_while_nothing_else_is_wrong():
    due = plan(leg(), leg("cuda"), absent={"cuda-measure-1/1": "pending"})

    waiting, failing = judge([FINE], due), judge([results(timed("m", 1, 2))], due)

    assert (waiting.passed, waiting.waiting) == (False, True)
    assert (failing.passed, failing.waiting) == (False, False)


def test_results_of_another_mode_or_shard_do_not_stand_for_a_leg():
    assert states(judge([FINE], plan(leg(mode="validate"), leg(shard="1/2")))) == {
        "cpu (validate)": "missing",
        "cpu (shard 1/2)": "missing",
        "cpu": "complete",
    }


def test_reused_and_blocked_legs_are_due_too():
    report = judge([], Plan(reused=[leg("a")], blocked=[leg("b")]))

    assert states(report) == {"a": "missing", "b": "missing"}
    assert "a job that it needs" in report.shards[1].message


def test_with_no_plan_a_shard_shows_that_its_siblings_are_missing():
    report = judge([results(timed("a", 1, 1), shard="1/3"), results(timed("b", 1, 1), shard="3/3")])

    assert states(report)["cpu (shard 2/3)"] == "missing"
    assert causes(report) == ["missing"]


@pytest.mark.parametrize(
    ("files", "due"),
    [
        ([FINE, FINE], None),
        ([FINE, results(timed("other", 1, 1))], plan(leg())),
        ([results(timed("m", 1, 1), shard=shard) for shard in ("1/2", "2/2")], None),
    ],
)
def test_a_duplicate_fails_the_gate_and_counts_once(files, due):
    report = judge(files, due)

    assert "duplicate" in states(report).values()
    assert causes(report) == ["missing"]
    assert row(report, "m").verdict != "missing"


def test_two_local_runs_of_different_models_are_no_duplicate():
    assert judge([FINE, results(timed("other", 1, 1))]).passed


def test_a_benchmark_that_is_both_validated_and_measured_counts_once_and_a_failure_stands():
    def judged(head):
        validated = results(benchmark("m", None, head), mode="validate", base=None)
        return judge([validated, FINE], plan(leg(), leg(mode="validate")))

    assert [it.verdict for it in judged(passed()).rows] == ["passed", "unchanged"]
    assert causes(judged(failed())) == ["failure"]


@pytest.mark.parametrize("order", [1, -1])
def test_validating_a_target_does_not_hide_what_comp_stats_found_on_it(order):
    def judged(compiled, validated):
        files = [
            results(benchmark("m", passed({"dispatch-count": exact(10)}), compiled), mode="compile"),
            results(benchmark("m", None, validated), mode="validate", base=None),
        ]
        return judge(files[::order], plan(leg(mode="compile"), leg(mode="validate")))

    grown, known = {"dispatch-count": exact(20)}, Xfail(stage="check", reason="Known.")
    report = judged(passed(grown), passed(grown))
    assert causes(report) == ["regression"]
    assert (row(report, "m", "outputs").outputs, row(report, "m", "dispatch-count").base) == ("match", 10)
    assert causes(judged(passed(grown), failed())) == ["failure"]
    assert causes(judged(passed(grown, xfail=known), failed(xfail=known))) == ["regression"]
    assert causes(judged(failed("compile", xfail=known), failed(xfail=known))) == ["failure"]


def test_a_job_that_was_cut_short_names_what_it_had_left():
    report = judge([results(timed("m", 1, 1), pending=["vit/seq64/cpu/threads=4"])])

    left = row(report, "vit", "outputs")
    assert (left.verdict, left.case, left.variant) == ("missing", "seq64", {"threads": "4"})
    assert causes(report) == ["missing"]


def test_a_head_that_could_not_be_set_up_fails():
    assert causes(judge([results(head=SideFacts(error="pip failed"))])) == ["failure"]


def test_an_optional_target_never_blocks_and_only_the_plan_can_make_it_so():
    broken = results(benchmark("m", passed(), failed()), timed("n", 1, 2), required=False)

    assert judge([broken], plan(leg(required=False), leg("cuda", required=False))).passed
    assert causes(judge([broken], plan(leg()))) == ["failure", "regression"]


def test_a_mistyped_model_or_an_empty_run_is_never_a_pass():
    assert judge([FINE], plan(leg(models=["m", "mnilm"]))).unmatched == ["mnilm"]
    assert causes(judge([FINE], plan(leg(models=["mnilm"])))) == ["missing"]
    assert causes(judge([results()], plan(leg()))) == ["missing"]
    assert judge([], plan(leg(models=["m"]))).unmatched == []


def test_the_gate_covers_the_repositorys_own_jobs_and_obeys_its_policy():
    assert causes(judge([], Plan(failed_jobs={"lint": "cancelled"}))) == ["failure"]
    assert judge([results(timed("m", 1, 2))], plan(leg(), gate=GatePolicy(fail_on=["failure"]))).passed
