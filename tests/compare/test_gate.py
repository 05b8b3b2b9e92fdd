import json
import re
from xml.etree import ElementTree

import pytest

from abreast.compare.judge import judge
from abreast.compare.merge_unpaired import combine
from abreast.report.render import render
from abreast.schema.gate import GatePolicy
from abreast.schema.plan import Approval
from abreast.schema.results import Metric, Outcome, SideFacts
from abreast.schema.settings.expectations import Golden, Xfail
from tests.compare.builders import (
    BASE,
    HEAD,
    benchmark,
    causes,
    exact,
    failed,
    job,
    leg,
    passed,
    plan,
    results,
    timed,
    timing,
)
from tests.report.github import Page

OTHER = "abcdef1" + "0" * 33
FINE = timed("fine", 10, 10)
SKIPPED = Outcome(status="skipped", message="too slow")
DISK_FULL = failed("compile", "No space left on device", machine_fault=True)


def due(*legs, **fields):
    return plan(*legs or [leg()], **{"head": HEAD, "base": BASE} | fields)


def said(report):
    return [reason.text for reason in report.reasons]


def waivers(report):
    return {(entry.subject, entry.by) for entry in report.ledger if entry.status == "waived"}


def comment(report):
    return Page(render(report, "comment"))


def test_a_pass_is_a_ledger_in_which_all_is_proven():
    report = judge([job(FINE)], due(leg(models=["fi*"])))

    assert report.passed
    assert [(it["kind"], it["claim"], it["status"]) for it in json.loads(render(report, "json"))["ledger"]] == [
        ("plan", "ran", "proven"),
        ("job", "ran", "proven"),
        ("target", "ran", "proven"),
        ("glob", "ran", "proven"),
        ("benchmark", "not-slower", "proven"),
        ("benchmark", "correct", "proven"),
    ]


@pytest.mark.parametrize("write", [job, results])
@pytest.mark.parametrize(
    ("sides", "words"),
    [
        ({"head": SideFacts(commit=OTHER)}, "its results are of commit abcdef1, not of commit 3f2a9c1"),
        ({"head": SideFacts()}, "its results are of no known commit, not of commit 3f2a9c1"),
        ({"base": SideFacts(commit=OTHER)}, "its base is commit abcdef1, not commit 91be04d"),
    ],
)
def test_results_of_another_commit_prove_nothing_and_show_no_rows(write, sides, words):
    report = judge([write(FINE, **sides)], due())

    assert said(report) == [f"Incomplete results: cpu: {words}"]
    assert report.rows == []


def test_with_no_plan_results_of_two_commits_fail():
    other = job(timed("m", 1, 1, target="cuda"), target="cuda", head=SideFacts(commit=OTHER))

    assert "different commits (3f2a9c1, abcdef1)" in said(judge([job(FINE), other]))[0]


@pytest.mark.parametrize(
    "benchmarks",
    [
        [],
        [benchmark("m", SKIPPED, SKIPPED)],
        [benchmark("m", failed(), failed())],
        [benchmark("m", SKIPPED, SKIPPED), benchmark("n", failed(), failed())],
    ],
)
def test_a_target_on_which_nothing_ended_as_expected_fails_though_another_works(benchmarks):
    files = [job(*benchmarks), job(timed("m", 1, 1, target="cuda"), target="cuda")]

    assert "the target cpu: no benchmark" in said(judge(files, due(leg(), leg("cuda"))))[0]
    assert judge(files, due(leg(required=False), leg("cuda"))).passed


def test_an_expected_failure_is_an_end_as_expected():
    known = failed(xfail=Xfail(stage="check", reason="known"))

    assert judge([job(benchmark("m", known, known))], due()).passed


def test_a_driver_all_of_whose_names_were_skipped_proves_nothing():
    driver, name = benchmark("m", passed(), passed()), benchmark("m", SKIPPED, SKIPPED, case="gemm")
    owed = {key: [driver.id] for key in ("on_head", "on_base", "own", "timed")}

    assert causes(judge([job(driver, name, manifest=owed)], due())) == ["missing"]


def test_a_glob_must_match_on_head_and_on_a_target_that_it_was_asked_of():
    gone, elsewhere = timed("old", 1, None), job(timed("m", 1, 1, target="cuda"), target="cuda")

    assert judge([job(FINE, gone)], due(leg(models=["fine", "old"]), accepted_changes=["*"])).unmatched == ["old"]
    assert judge([job(FINE), elsewhere], due(leg(models=["fine", "m"]), leg("cuda"))).unmatched == ["m"]
    assert judge([job(), elsewhere], due(leg(models=["m"]), leg("cuda", models=["m"]))).passed


def test_a_dead_glob_of_the_config_or_of_the_command_line_fails():
    assert said(judge([job(FINE, manifest={"unmatched": ["typo-*"]})], due())) == [
        'Incomplete results: no benchmark matches "typo-*" in the models of cpu'
    ]
    assert judge([job(FINE, manifest={"models": ["fine", "typo"]})]).unmatched == ["typo"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tally": None}, "it stopped before it had finished its results"),
        ({"manifest": None}, "its results have no manifest"),
        ({"benchmarks": [FINE]}, "it stopped with 1 still to run"),
        ({"benchmarks": [FINE, timed("m", 1, 1, pairs=6)]}, "its results are not all that it wrote"),
    ],
)
def test_a_job_that_was_cut_short_fails(change, words):
    file = job(FINE, timed("m", 1, 1)).model_copy(update=change)

    assert words in said(judge([file], due()))[0]
    assert not judge([file]).passed
    assert not judge([combine(job(FINE), file, {})]).passed


def test_comparing_with_a_base_that_was_cut_short_fails():
    whole = job(FINE, timed("m", 1, 1))

    assert judge([combine(whole, whole, {})]).passed
    assert causes(judge([combine(whole.model_copy(update={"benchmarks": [FINE]}), whole, {})])) == ["missing"]


def test_a_job_that_ran_less_than_the_plan_asks_fails():
    narrowed = job(FINE, manifest={"models": ["fine"]})

    assert "it ran only fine" in said(judge([narrowed], due()))[0]
    assert judge([narrowed], due(leg(models=["fine"]))).passed


@pytest.mark.parametrize(
    ("second_sees", "words"),
    [
        (["a", "b"], "its shards disagree"),
        (["a", "b", "c"], "no shard was to run c/default/cpu"),
    ],
)
def test_shards_must_agree_and_cover_their_target(second_sees, words):
    def shard(number, model, sees):
        return job(timed(model, 1, 1), shard=f"{number}/2", manifest={"on_head": [f"{it}/default/cpu" for it in sees]})

    assert words in said(judge([shard(1, "a", "abc"), shard(2, "b", second_sees)]))[0]


@pytest.mark.parametrize(
    "head",
    [passed(stage="check"), passed(stage="compile"), passed(Metric(unit="ms", samples=[], kind="paired"))],
)
def test_a_pass_that_stopped_short_of_what_was_asked_is_unproven(head):
    assert causes(judge([job(FINE, benchmark("m", None, head))], due())) == ["missing"]


@pytest.mark.parametrize("samples", [[float("nan")] * 12, [float("inf")] * 12, [0.0] * 12])
def test_a_broken_measurement_fails_and_only_one_of_base_can_be_accepted(samples):
    broken, sound = passed(Metric(unit="ms", samples=samples, kind="paired")), passed(timing(1))

    assert causes(judge([job(benchmark("m", sound, broken))], due(accepted_changes=["*"]))) == ["missing"]
    assert not judge([job(benchmark("m", broken, broken))], due()).passed
    assert not judge([job(benchmark("m", broken, sound))], due()).passed
    assert judge([job(benchmark("m", broken, sound))], due(accepted_changes=["m"])).passed


@pytest.mark.parametrize(
    "fault", [DISK_FULL, Outcome(status="skipped", message="it needs 8 cores", machine_fault=True)]
)
@pytest.mark.parametrize("fail_on", [["missing"], ["failure"]])
def test_what_the_runner_could_not_do_fails_even_where_both_sides_met_it(fault, fail_on):
    lenient = due(gate=GatePolicy(fail_on=fail_on), accepted_changes=["*"])

    [reason] = said(judge([job(FINE, benchmark("m", fault, fault))], lenient))
    assert f"m/default/cpu: the runner could not do the work: {fault.message}" in reason


def test_too_few_cores_fail_in_results_of_format_1_too():
    skipped = Outcome(status="skipped", message="its instances need 64 cores, and this machine has 2")

    assert not judge([results(FINE, benchmark("m", skipped, skipped))]).passed


@pytest.mark.parametrize(
    "file",
    [
        job(timed("m", None, 1), base=SideFacts(commit=BASE, error="pip failed")),
        results(timed("m", None, 1), base=SideFacts(commit=BASE, error="pip failed")),
        job(benchmark("m", DISK_FULL, passed(timing(1)))),
        job(timed("m", None, 1), manifest={"on_base": ["m/default/cpu"]}),
        job(timed("m", None, 1), base=None),
        job(timed("m", None, 1), base=SideFacts(origin="history", error="History is unreadable")),
    ],
)
def test_a_timing_with_no_base_fails_until_the_line_in_the_comment_accepts_it(file):
    report = judge([file], due())

    assert causes(report) == ["missing"]
    assert "add accept-change: m to the description" in comment(report).text
    assert waivers(judge([file], due(accepted_changes=["m"], author="ada"))) == {
        ("m/default/cpu", "ada (accept-change)")
    }


def test_validating_needs_no_base():
    file = job(benchmark("m", None, passed(stage="check")), mode="validate", base=SideFacts(commit=BASE, error="bad"))

    assert judge([file], due(leg(mode="validate"))).passed


TAGGED = passed(timing(1), options={"tags": ["old"]})


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (job(FINE, benchmark("m", TAGGED, None)), "m"),
        (job(FINE, manifest={"on_base": [FINE.id, "m/default/cpu"]}), "m"),
        (job(timed("m", 1, 1), timed("m", 1, None, case="gemm<float, 4>")), "m/gemm?float??4?/cpu"),
        (job(benchmark("m", passed({"latency": timing(1), "flops": exact(3)}), passed(timing(1)))), "m"),
    ],
)
def test_what_head_lacks_fails_until_the_line_in_the_comment_accepts_it(file, line):
    report = judge([file], due())

    assert causes(report) == ["removed"]
    assert f"add accept-change: {line} to the description" in comment(report).text
    assert judge([file], due(accepted_changes=[line])).passed
    assert not judge([file], due(accepted=[line], accepted_changes=["other"])).passed


def test_a_removal_is_accepted_by_the_tag_that_base_gave_it():
    assert judge([job(FINE, benchmark("m", TAGGED, None))], due(accepted_changes=["tag:old"])).passed


def test_accepting_a_change_excuses_no_regression_or_failure():
    file = job(timed("slow", 1, 2), benchmark("wrong", passed(), failed()))

    assert causes(judge([file], due(accepted_changes=["*"]))) == ["failure", "regression"]


@pytest.mark.parametrize("glob", ["mi300", "*/*/mi300", "MI*"])
def test_a_deleted_target_fails_until_it_is_accepted(glob):
    report = judge([], plan(removed_targets=["mi300"]))

    assert said(report) == ["Missing from head: the target mi300"]
    assert "add accept-change: mi300 to the description" in comment(report).text
    assert judge([], plan(removed_targets=["mi300"], accepted_changes=[glob])).passed


def test_an_alias_renames_a_target():
    files = [results(timed("m", 10, None, target="old"), timed("m", None, 10))]

    assert judge(files, plan(aliases={"*/*/old": "*/*/cpu"})).passed


@pytest.mark.parametrize(("mode", "expected"), [("validate", ["missing"]), ("compile", [])])
def test_a_latency_golden_is_owed_wherever_its_benchmark_runs(mode, expected):
    file = job(benchmark("m", None, passed(stage="check", golden=Golden(latency=1))), mode=mode)

    assert causes(judge([file])) == expected


def test_compiling_both_sides_does_not_hide_a_golden_that_validating_broke():
    compiled = passed({"dispatch-count": exact(3)}, stage="compile")
    validated = passed(timing(5), golden=Golden(latency=1))
    files = [
        job(benchmark("m", compiled, compiled), mode="compile"),
        job(benchmark("m", None, validated), mode="validate"),
    ]

    assert causes(judge(files)) == ["golden"]


def test_a_failure_that_base_shares_in_one_job_does_not_hide_a_regression_in_another():
    files = [job(FINE, benchmark("m", failed(), failed()), mode="validate"), job(FINE, timed("m", 1, 2))]

    assert causes(judge(files)) == ["regression"]


def test_every_waiver_is_listed_with_its_owner():
    known = failed(xfail=Xfail(stage="check", reason="known"))
    required = job(
        timed("slower", 1, 2),
        timed("noisy", 10, 10, noise=0.04),
        benchmark("skipped", SKIPPED, SKIPPED),
        benchmark("known", known, known),
        benchmark("shared", failed(), failed()),
    )
    approval = Approval(label="accept-regression", by="grace", head=HEAD)
    asked = due(leg(), leg("cuda", required=False), accepted=["slower"], approvals=[approval])

    report = judge([required], asked)

    assert report.passed
    for format in ("comment", "full"):
        assert [[row[0].split()[0], row[1]] for row in Page(render(report, format)).table("Waivers")] == [
            ["slower/default/cpu", "grace (accept-regression)"],
            ["cuda", "required = false"],
            ["shared/default/cpu", "base"],
            ["noisy/default/cpu", "the gate's fail-on"],
            ["skipped/default/cpu", "the model's settings"],
            ["known/default/cpu", "the model's settings"],
        ]


def test_findings_are_named_worst_first_with_their_sizes():
    slower = [timed(f"m{index:03}", 100, 110 + index, noise=0) for index in range(100)]
    over = [
        benchmark(f"g{count}", None, passed({"dispatch-count": exact(count)}, golden=Golden(dispatch_count=10)))
        for count in (11, 30, 20)
    ]
    report = judge([job(*slower, *over)])

    assert said(report) == [
        "Above its golden: g30/default/cpu (dispatch-count +200.0%); g20/default/cpu (dispatch-count +100.0%); "
        "g11/default/cpu (dispatch-count +10.0%)",
        "Regressed: m099/default/cpu (latency +109.0%); m098/default/cpu (latency +108.0%); "
        "m097/default/cpu (latency +107.0%) and 97 more",
    ]
    assert [row[0][:3] for row in comment(report).table("Failures")] == ["g30", "g20", "g11"]


LESS = {"reductions": ["timing on mi300"], "reduced_by": ["skip-ci"]}


@pytest.mark.parametrize(
    ("file", "fields", "named"),
    [
        (job(FINE), LESS, "timing on mi300: left out by skip-ci"),
        (job(FINE, manifest={"loosened": {FINE.id: ["atol 0.1 → 9"]}}), {}, "fine/default/cpu: atol 0.1 → 9"),
        (job(FINE, benchmark("m", passed(), SKIPPED)), {}, "m/default/cpu: newly skipped: too slow"),
        (job(timed("m", 1, 9, incomparable="the shapes differ")), {}, "cannot be compared: the shapes differ"),
    ],
)
def test_an_outsider_who_asks_for_less_waits_for_a_maintainer(file, fields, named):
    outsider = due(author="eve", author_can_write=False, gate=GatePolicy(fail_on=["failure"]), **fields)
    approval = Approval(label="accept-change", by="grace", head=HEAD, reductions=LESS["reductions"])

    report = judge([file], outsider)

    assert (report.passed, report.waiting, causes(report)) == (False, True, ["maintainer"])
    assert "waiting for a maintainer" in comment(report).headline
    assert named in comment(report).text
    approved = judge([file], outsider.model_copy(update={"approvals": [approval]}))
    assert (approved.passed, {by for _, by in waivers(approved)} >= {"grace (accept-change)"}) == (True, True)
    assert judge([file], due(author="ada", **fields)).passed


def test_an_approval_covers_only_the_reductions_that_it_names():
    approval = Approval(label="accept-change", by="grace", head=HEAD, reductions=["the job lint"])

    assert judge([], plan(author_can_write=False, approvals=[approval], **LESS)).waiting


def test_junit_fails_just_the_tests_that_block():
    file = job(timed("slower", 1, 2), timed("accepted", 1, 2), benchmark("untimed", None, passed(stage="check")))
    root = ElementTree.fromstring(render(judge([file], due(accepted=["accepted"])), "junit"))

    failing = [(case.get("classname"), case.get("name")) for case in root.iter("testcase") if case.findall("failure")]
    assert failing == [("abreast", "gate"), ("slower/default/cpu", "latency"), ("untimed/default/cpu", "outputs")]


def test_an_alias_to_a_benchmark_that_base_has_too_hides_no_removal():
    kept = benchmark("b", None, passed(stage="check"))
    file = job(kept, mode="validate", manifest={"on_base": ["a/default/cpu", kept.id]})

    assert said(judge([file], due(leg(mode="validate"), aliases={"a": "b"}))) == ["Missing from head: a/default/cpu"]


def test_a_glob_that_fits_only_the_targets_name_accepts_no_regression():
    assert causes(judge([job(timed("bert", 1, 2))], due(accepted=["c*"]))) == ["regression"]


@pytest.mark.parametrize("base", [None, passed(timing(float("nan")))])
def test_no_acceptance_excuses_a_time_of_zero_on_head(base):
    report = judge([job(benchmark("m", base, passed(timing(0))))], due(accepted_changes=["*"]))

    assert causes(report) == ["missing"]
    assert comment(report).text.count("is not a measurement") == 1
    assert "accept-change" not in comment(report).text


def test_the_comment_says_once_why_benchmarks_are_not_proven():
    alone = [timed(name, None, 1) for name in "abc"]
    text = comment(judge([job(*alone, manifest={"on_base": [result.id for result in alone]})], due())).text

    assert "Not proven: a/default/cpu, b/default/cpu and 1 more (there is no result of it on base)" in text
    assert text.count("no result of it") == 1


def test_the_comment_names_a_loosening_once_while_it_waits():
    file = job(FINE, manifest={"loosened": {FINE.id: ["atol 0.1 → 9"]}})

    assert comment(judge([file], due(author_can_write=False))).text.count("atol 0.1 → 9") == 1


def test_remarks_name_the_largest_change_first_with_its_size():
    file = job(*(timed(name, 10, head, pairs=1, noise=0) for name, head in {"a": 11, "b": 12, "c": 30}.items()))

    assert re.search(r"no bound: c/\S+ \(\+200.0%.*, b/\S+ \(\+20.0%.* and 1 more", comment(judge([file])).text)


def test_the_directive_that_leaves_several_things_out_is_named_once():
    report = judge([], plan(author_can_write=False, reductions=["the job a", "the job b"], reduced_by=["skip-ci"]))

    assert said(report) == ["Waiting for a maintainer to accept: the job a; the job b: left out by skip-ci"]


def test_comparing_files_says_how_to_have_what_was_identical_timed():
    same = passed(Metric(unit="ms", samples=[], kind="paired", identical=True))
    file = job(benchmark("m", same, same))

    text = comment(judge([combine(file, file, {})])).text

    assert (text.count("was not measured"), "add --time-identical to that run" in text) == (1, True)


def test_validating_against_a_base_that_cannot_be_listed_is_waived_in_the_name_of_base():
    base = SideFacts(commit=BASE, error="abreast.toml is not TOML")
    file = job(benchmark("fine", None, passed()), mode="validate", base=base)
    report = judge([file], due(leg(mode="validate")))

    [waiver] = [entry for entry in report.ledger if entry.status == "waived"]
    assert report.passed and (waiver.subject, waiver.claim, waiver.by) == ("cpu", "kept", "base")
    assert "base could not be listed" in render(report, "comment")


def test_validating_without_the_base_that_the_plan_has_is_unproven_until_it_is_accepted():
    file = job(benchmark("fine", None, passed()), mode="validate", base=None)
    report = judge([file], due(leg(mode="validate")))

    [entry] = [entry for entry in report.ledger if entry.blocks]
    assert (entry.subject, entry.claim, entry.status) == ("cpu", "kept", "unproven")
    text = render(report, "comment")
    assert "it ran without" in text and "accept-change: cpu" in text and "target removed" not in text

    assert judge([file], due(leg(mode="validate"), accepted_changes=["cpu"])).passed
    assert not judge([file], due(leg(mode="validate"), accepted_changes=["other"])).passed
    assert judge([file], due(leg(mode="validate"), base=None)).passed
