import random

import pytest

from abreast.compare.judge import judge
from abreast.schema.gate import GatePolicy
from abreast.schema.results import Batches, Checked, Metric, Outcome, SideFacts
from abreast.schema.settings.expectations import Golden, Limits, Tolerance, Xfail
from tests.compare.builders import benchmark, causes, exact, failed, passed, plan, results, row, timed, timing
from tests.report.scenes import KERNELS

XFAIL = Xfail(stage="compile", reason="attention does not lower yet")


def one(base, head, *, with_plan=None, **fields):
    return judge([results(benchmark("m", base, head), **fields)], with_plan)


def test_each_benchmark_gives_an_outputs_row_and_a_row_for_each_metric():
    report = judge([results(timed("slower", 10, 11), timed("faster", 10, 9), timed("same", 10, 10))])

    assert [(it.model, it.metric, it.verdict) for it in report.rows] == [
        ("slower", "outputs", "passed"),
        ("slower", "latency", "regressed"),
        ("faster", "outputs", "passed"),
        ("faster", "latency", "improved"),
        ("same", "outputs", "passed"),
        ("same", "latency", "unchanged"),
    ]
    slower = row(report, "slower")
    assert slower.interval[0] < 0.1 < slower.interval[1]
    assert slower.change == pytest.approx(0.1, abs=0.005)
    assert causes(report) == ["regression"]


def test_a_fast_wrong_head_fails_and_has_no_figures():
    report = one(passed(timing(10)), failed(metrics={"latency": timing(1), "dispatch-count": exact(3)}))

    assert [(it.metric, it.verdict, it.stage) for it in report.rows] == [("outputs", "failed", "check")]
    assert causes(report) == ["failure"]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        (failed("compile"), []),
        (failed("check"), ["failure"]),
        (failed("compile", xfail=XFAIL), ["failure"]),
        (failed("compile", machine_fault=True), ["failure"]),
        (None, ["failure"]),
    ],
)
def test_only_the_same_unexpected_failure_on_base_excuses_head(base, expected):
    assert causes(judge([results(benchmark("m", base, failed("compile")), timed("fine", 1, 1))])) == expected


def test_an_xfail_does_not_excuse_the_runner():
    assert causes(one(None, failed("compile", xfail=XFAIL, machine_fault=True))) == ["failure"]


@pytest.mark.parametrize(
    ("head", "mode", "verdict", "expected"),
    [
        (failed("compile", xfail=XFAIL), "measure", "xfailed", []),
        (failed("import", xfail=XFAIL), "measure", "failed", ["failure"]),
        (failed("check", xfail=XFAIL), "measure", "failed", ["failure"]),
        (passed(xfail=XFAIL), "measure", "xpassed", ["xpass"]),
        (passed(xfail=XFAIL, stage="compile"), "compile", "xpassed", ["xpass"]),
        (passed(xfail=Xfail(stage="run", reason="hangs"), stage="compile"), "compile", "skipped", []),
        (passed(xfail=Xfail(stage="run", reason="hangs"), stage="compile"), "measure", "skipped", ["missing"]),
    ],
)
def test_an_xfail_is_strict_about_a_stage_that_was_reached(head, mode, verdict, expected):
    report = one(None, head, mode=mode)

    assert (row(report, "m", "outputs").verdict, causes(report)) == (verdict, expected)


def test_an_expected_failure_keeps_its_compile_metrics():
    xfail = Xfail(stage="check", reason="known")
    base, head = (failed(xfail=xfail, metrics={"dispatch-count": exact(n), "latency": timing(1)}) for n in (5, 6))

    assert [(it.metric, it.verdict) for it in one(base, head).rows] == [
        ("outputs", "xfailed"),
        ("dispatch-count", "regressed"),
    ]


def test_a_failed_base_gives_no_comparison_and_says_why():
    report = one(failed("compile", "no such op", metrics={"latency": timing(99)}), passed(timing(10)))

    latency = row(report, "m")
    assert (latency.verdict, latency.base, latency.change) == ("incomparable", None, None)
    assert latency.message == "base fails at compile: no such op"
    assert report.passed


def test_one_new_benchmark_leaves_all_the_others_compared():
    report = judge([results(timed("new", None, 5), timed("old", 10, 12))])

    assert [row(report, name).verdict for name in ("new", "old")] == ["new", "regressed"]


def test_a_renamed_benchmark_is_missing_and_new_until_an_alias_joins_them():
    files = [results(timed("old", 10, None), timed("new", None, 15))]

    assert [row(judge(files), name).verdict for name in ("old", "new")] == ["missing", "new"]
    assert causes(judge(files)) == ["removed"]
    assert judge(files, plan(gate=GatePolicy(fail_on=["missing", "failure"]))).passed
    for aliases in ({"old": "new"}, {"old/default/cpu": "new/default/cpu"}, {"old": "mid", "mid": "new"}):
        joined = judge(files, plan(aliases=aliases))
        assert [(it.model, it.verdict, it.rule) for it in joined.rows] == [
            ("new", "passed", None),
            ("new", "regressed", "test"),
        ]


def test_aliases_that_loop_or_match_part_of_a_name_join_nothing():
    files = [results(timed("old", 10, None), timed("new", None, 15))]

    assert row(judge(files, plan(aliases={"old": "x", "x": "old", "ol": "ne"})), "new").verdict == "new"


def test_an_accepted_regression_is_shown_and_passes():
    files = [results(timed("MiniLM", 10, 12), timed("vit", 10, 12))]

    partly = judge(files, plan(accepted=["minilm"]))
    assert [(row(partly, name).verdict, row(partly, name).accepted) for name in ("MiniLM", "vit")] == [
        ("regressed", True),
        ("regressed", False),
    ]
    assert [reason.text for reason in partly.reasons] == ["Regressed: vit/default/cpu (latency +19.9%)"]
    assert judge(files, plan(accepted=["*/cpu"])).passed


def test_accepting_a_regression_excuses_neither_a_failure_nor_a_golden():
    over = passed({"dispatch-count": exact(84)}, golden=Golden(dispatch_count=83))
    files = [results(benchmark("a", passed(), failed()), benchmark("b", passed({"dispatch-count": exact(83)}), over))]

    assert causes(judge(files, plan(accepted=["*"]))) == ["failure", "golden"]


@pytest.mark.parametrize(
    ("metric", "value", "golden", "verdict"),
    [
        ("dispatch-count", 83, Golden(dispatch_count=83), "new"),
        ("dispatch-count", 40, Golden(dispatch_count=83), "new"),
        ("dispatch-count", 84, Golden(dispatch_count=83), "failed"),
        ("binary-size", 1_000_001, Golden(binary_size=1_000_000), "failed"),
        ("transient-memory", 1, Golden(transient_memory=0), "failed"),
        ("latency", 10.9, Golden(latency=10), "new"),
        ("latency", 11.1, Golden(latency=10), "failed"),
    ],
)
def test_goldens_are_ceilings_that_need_no_base(metric, value, golden, verdict):
    report = one(None, passed({metric: exact(value)}, golden=golden))

    assert row(report, "m", metric).verdict == verdict
    assert causes(report) == ["golden"] * (verdict == "failed")


@pytest.mark.parametrize(
    ("metric", "base", "head", "verdict", "change"),
    [
        ("dispatch-count", 83, 84, "regressed", 1 / 83),
        ("dispatch-count", 83, 83, "unchanged", 0),
        ("binary-size", 100, 104, "unchanged", 0.04),
        ("binary-size", 100, 105, "regressed", 0.05),
        ("transient-memory", 0, 0, "unchanged", 0),
        ("transient-memory", 0, 5, "regressed", None),
        ("transient-memory", 5, 0, "improved", -1),
    ],
)
def test_an_exact_metric_needs_only_a_threshold(metric, base, head, verdict, change):
    found = row(one(passed({metric: exact(base)}), passed({metric: exact(head)})), "m", metric)

    assert (found.verdict, found.change, found.interval) == (verdict, pytest.approx(change), None)


def test_one_sample_of_compile_time_never_alerts_even_under_the_strictest_gate():
    base, head = (passed({"compile-time": timing(seconds, pairs=1, unit="s")}) for seconds in (1, 30))
    report = one(base, head, with_plan=plan(gate=GatePolicy(fail_on=["regression", "inconclusive"])))

    assert row(report, "m", "compile-time").verdict == "inconclusive"
    assert report.passed


def test_an_inconclusive_timing_blocks_only_where_the_policy_says_so():
    files = [results(timed("m", 10, 10, noise=0.1))]

    assert judge(files).passed
    assert causes(judge(files, plan(gate=GatePolicy(fail_on=["inconclusive"])))) == ["inconclusive"]


def test_throughput_takes_the_verdict_of_latency_and_is_not_held_against_head_twice():
    def side(latency):
        rate = timing(1000 / latency, noise=0.5, unit="samples/s", better="higher", follows="latency")
        return passed({"throughput": rate, "latency": timing(latency)})

    report = one(side(10), side(20))

    throughput = row(report, "m", "throughput")
    assert (throughput.verdict, throughput.change) == ("regressed", pytest.approx(-0.5, abs=0.01))
    assert throughput.interval[0] < throughput.change < throughput.interval[1]
    assert [reason.text for reason in report.reasons] == ["Regressed: m/default/cpu (latency +100.0%)"]


def test_identical_bytes_need_no_samples():
    side = passed(Metric(unit="ms", samples=[], kind="paired", identical=True))

    assert row(one(side, side), "m").verdict == "identical"


def test_a_pull_request_cannot_loosen_its_own_minimum_effect():
    report = one(passed(timing(10)), passed(timing(11, min_effect=0.5)))

    assert row(report, "m").verdict == "regressed"
    assert row(report, "m", "outputs").loosened == ["min-effect of latency 2% → 50% (base's is applied)"]
    assert row(one(passed(timing(10, min_effect=0.5)), passed(timing(11))), "m").verdict == "unchanged"


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ({"tolerance": Tolerance(atol=1e-4)}, {"tolerance": Tolerance(atol=0.1)}, ["atol 0.0001 → 0.1"]),
        ({"tolerance": Tolerance(atol=0.1)}, {"tolerance": Tolerance(atol=1e-4)}, []),
        ({"tolerance": Tolerance(cosine=0.99)}, {"tolerance": Tolerance(cosine=0.9)}, ["cosine 0.99 → 0.9"]),
        (
            {"tolerance": Tolerance(rtol=0.1)},
            {"tolerance": Tolerance(rtol=0.1, outputs={"logits": Limits(rtol=1.0)})},
            ["output logits: rtol 0.1 → 1"],
        ),
        ({}, {"xfail": XFAIL}, ["new xfail at compile: attention does not lower yet"]),
        ({"xfail": XFAIL}, {"xfail": XFAIL}, []),
        (
            {"golden": Golden(dispatch_count=83)},
            {"golden": Golden(dispatch_count=90)},
            ["golden dispatch-count 83 → 90"],
        ),
        ({"golden": Golden(dispatch_count=83)}, {}, ["golden dispatch-count 83 → unset"]),
        ({"golden": Golden(dispatch_count=83)}, {"golden": Golden(dispatch_count=80)}, []),
        ({}, {"options": {"measure": False}}, ["it is no longer timed (measure = false)"]),
        ({}, {"checked": Checked(against="runs")}, ["outputs are no longer compared (check was reference)"]),
    ],
)
def test_whatever_head_loosens_is_listed(base, head, expected):
    assert row(one(passed(**base), passed(**head)), "m", "outputs").loosened == expected


def test_a_new_skip_is_listed_and_is_no_pass():
    [found] = one(passed(timing(1)), Outcome(status="skipped", message="flaky")).rows

    assert (found.verdict, found.loosened) == ("skipped", ["newly skipped: flaky"])


@pytest.mark.parametrize("risk", [0.004, None])
def test_the_rows_of_a_report_never_spend_more_than_its_risk(risk):
    base = Metric(unit="ms", samples=[100] * 12, kind="paired")
    head = Metric(unit="ms", samples=[102, 106.5] * 6, kind="paired", risk=risk)

    def first_of(rows):
        return judge([results(*(benchmark(f"m{i}", passed(base), passed(head)) for i in range(rows)))]).rows[1]

    few, many = first_of(2), first_of(100)

    assert (few.verdict, many.verdict) == ("regressed", "inconclusive")
    assert many.interval == few.interval
    assert "is not yet confirmed" in many.message


def test_a_row_keeps_the_small_risk_that_it_was_measured_for():
    base = Metric(unit="ms", samples=[100] * 12, kind="paired")
    head = Metric(unit="ms", samples=[102, 106.5] * 6, kind="paired", risk=1e-4)

    assert row(one(passed(base), passed(head)), "m").verdict == "inconclusive"


def test_200_unchanged_benchmarks_on_a_noisy_runner_raise_no_alert():
    for seed in range(5):
        report = judge([results(*(timed(f"m{seed}-{i}", 10, 10, noise=0.08, pairs=8) for i in range(200)))])

        assert {it.verdict for it in report.rows} <= {"passed", "unchanged", "inconclusive"}


def test_median_and_deviation_are_those_of_a_call_less_its_wait_for_the_core():
    raw = Batches(calls=[2, 2, 4], wall=[2_000_000, 9_000_000, 24_000_000], queued=[0, 5_000_000, 0])
    spread = row(one(None, passed(Metric(unit="ms", samples=[3.0], kind="paired", batches=[raw]))), "m").head_spread

    assert (spread.median, spread.stddev) == pytest.approx((2, 7**0.5))


def test_a_figure_that_is_not_a_number_spoils_only_its_own_row():
    bad = Metric(unit="ms", samples=[1.0, float("nan")], kind="paired")
    report = judge([results(benchmark("bad", passed(timing(1)), passed(bad)), timed("good", 10, 12))])

    assert [row(report, name).verdict for name in ("bad", "good")] == ["invalid", "regressed"]


def test_incomparable_sides_keep_their_figures_and_get_no_verdict():
    report = judge([results(timed("m", 10, 30, incomparable="the inputs' shapes differ"))])

    found = row(report, "m")
    assert (found.verdict, round(found.base), round(found.head), found.change) == ("incomparable", 10, 30, None)
    assert report.passed


def test_kernels_are_scored_on_those_that_are_correct_and_a_wrong_one_fails_the_gate():
    untested = KERNELS[0].model_copy(update={"status": "untested", "speedup": None, "models": ["vit"]})
    report = judge([results(kernels=KERNELS, shard="1/2"), results(kernels=[untested], shard="2/2")])

    assert [kernel.name for kernel in report.kernels] == ["gelu_v1", "relu_slow", "mm_implementation", "tanh_v1"]
    assert report.kernels[2].models == ["mlp", "vit"]
    assert (report.kernel_score.pass_rate, report.kernel_score.speedup) == pytest.approx((2 / 3, 0.5))
    assert [reason.text for reason in report.reasons] == ["Failed: the kernel gelu_v1"]


def test_a_kernel_that_fails_on_base_too_does_not_block():
    assert judge([results(timed("m", 1, 1), kernels=[KERNELS[2].model_copy(update={"fails_on_base": True})])]).passed


def from_history(series, head):
    base = passed(Metric(unit="ms", samples=series, kind="series"), commit="a" * 40)
    file = results(benchmark("m", base, passed(timing(head, noise=0))), base=SideFacts(origin="history"))
    return row(judge([file]), "m")


def runs(level, count, noise=0.01, seed=0):
    draw = random.Random(seed)
    return [level * draw.lognormvariate(0, noise) for _ in range(count)]


def test_a_base_from_history_is_judged_against_its_own_noise():
    assert from_history(runs(100, 30, 0.01), 108).verdict == "regressed"
    assert from_history(runs(100, 30, 0.10), 108).verdict == "inconclusive"
    assert from_history(runs(100, 30, 0.002), 100).verdict == "unchanged"
    assert from_history(runs(100, 30), 108).base_commit == "a" * 40


@pytest.mark.parametrize("recent", [1, 2, 15, 28])
def test_an_earlier_step_in_history_neither_raises_an_alarm_nor_hides_one(recent):
    series = runs(100, 30 - recent) + runs(150, recent, seed=1)

    assert from_history(series, 150).verdict in ("unchanged", "inconclusive")
    assert from_history(series, 165).verdict == "regressed"
    assert from_history(series, 165).base == pytest.approx(150, rel=0.02)


def test_a_fluke_in_the_last_stored_run_is_no_improvement():
    assert from_history([*runs(100, 29), 150], 100).verdict == "inconclusive"


def test_a_short_history_alerts_only_on_a_gross_change():
    assert from_history([100], 130).verdict == "inconclusive"
    assert (from_history([100], 300).verdict, from_history([100], 300).change) == ("regressed", pytest.approx(2))
