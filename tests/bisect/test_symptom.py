import pytest

from abreast.bisect.search import Culprit, Gap, Untestable
from abreast.bisect.symptom import Symptom, gap_in, symptom_in, why_nothing_to_find
from abreast.bisect.task import Answer
from abreast.bisect.text import render
from abreast.history.commits import Commit
from abreast.schema.results import BenchmarkResult, Checked, Metric, Outcome, Results, SideFacts


def passing(latency=10.0, dispatches=50, against="expected", changed=None):
    metrics = {
        "latency": Metric(unit="ms", samples=[latency] * 8, kind="paired"),
        "dispatch-count": Metric(unit="", samples=[dispatches], kind="exact"),
    }
    return Outcome(status="passed", metrics=metrics, checked=Checked(against=against, changed=changed))


def failing(stage):
    return Outcome(status="failed", stage=stage, message="it broke")


def ends(base=None, **heads):
    rows = [
        BenchmarkResult(id=name, model=name, target="cpu", base=base or passing(), head=head)
        for name, head in heads.items()
    ]
    return Results(tool="abreast", target="cpu", base=SideFacts(), benchmarks=rows)


def test_a_failure_comes_before_a_slowdown_and_the_worst_slowdown_before_a_count():
    slow = {"a": passing(11), "b": passing(12), "c": passing(dispatches=500)}
    assert symptom_in(ends(**slow, d=failing("check")), None) == Symptom("d", "outputs", "validate", "check")
    assert symptom_in(ends(**slow), None) == Symptom("b", "latency", "measure")
    assert symptom_in(ends(**slow, d=failing("check")), "dispatch-count") == Symptom("c", "dispatch-count", "compile")


def test_outputs_that_only_base_can_check_need_both_sides():
    assert symptom_in(ends(passing(against="runs"), a=failing("check")), None).mode == "measure"
    changed = ends(a=passing(against="base", changed="off by 3"))
    symptom = symptom_in(changed, None)
    assert (gap_in(changed, symptom).verdict, gap_in(ends(a=passing()), symptom).verdict) == ("worse", "same")


def test_a_commit_that_fails_in_another_way_or_lacks_the_benchmark_is_untestable():
    wrong, slow = Symptom("a", "outputs", "validate", "check"), Symptom("a", "latency", "measure")
    assert gap_in(ends(a=failing("compile")), wrong) == Untestable("it fails at compile: it broke")
    assert gap_in(ends(a=failing("check")), slow) == Untestable("it fails at check: it broke")
    assert gap_in(ends(b=passing()), slow) == Untestable("it does not have the benchmark")


@pytest.mark.parametrize(
    ("found", "metric", "said"),
    [
        (ends(failing("run"), a=failing("run")), None, "--good is not good"),
        (ends(a=passing(5)), None, "latency: improved"),
        (ends(a=passing(20)), "latncy", 'Did you mean "latency"?'),
        (ends(), None, "No model of cpu matches"),
        (ends().model_copy(update={"head": SideFacts(error="setup failed")}), None, "--bad cannot run"),
    ],
)
def test_with_nothing_to_find_the_error_says_why(found, metric, said):
    assert symptom_in(found, metric) is None
    assert said in str(why_nothing_to_find(found, metric))


def test_a_range_lists_its_commits_as_text():
    commits = [Commit(f"{at:02}" * 20, "2026-01-01", f"Thank @someone {at}") for at in range(31)]
    gap = Gap("worse", 1, 1, "slower")
    text = render(Answer(commits, Symptom("a", "latency", "measure"), gap, [Culprit(0, 30, gap, "untestable")], {}))
    assert "### One of 30 commits" in text and "- 21 more\n- 303030303030 Thank `@someone` 30" in text


def test_a_fault_of_the_runner_is_never_taken_for_the_symptom():
    full = Outcome(status="failed", stage="compile", message="No space left on device", machine_fault=True)
    broken = Symptom("a", "outputs", "validate", "compile")
    assert gap_in(ends(a=full), broken) == Untestable("the runner could not do the work: No space left on device")
    assert isinstance(gap_in(ends(full, a=passing()), broken), Untestable)

    assert symptom_in(ends(a=full, b=passing(12)), None) == Symptom("b", "latency", "measure")
    assert symptom_in(ends(a=full), None) is None
    error = why_nothing_to_find(ends(a=full), None)
    assert error.exit_status == 3 and "No space left on device" in str(error)
