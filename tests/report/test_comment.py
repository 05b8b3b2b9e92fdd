import pytest

from abreast.compare.judge import judge
from abreast.report.render import Links, render
from abreast.schema.plan import Plan
from abreast.schema.results import Checked, Metric, Outcome, SideFacts
from abreast.schema.settings.expectations import Golden, Tolerance, Xfail
from tests.compare.builders import benchmark, exact, failed, leg, passed, plan, results, timed, timing
from tests.report import scenes
from tests.report.github import LINKS, Page, comment


def test_the_comment_keeps_the_shape_that_irees_developers_know():
    def side(*samples):
        return passed({"latency": Metric(unit="ms", samples=list(samples) * 4, kind="paired"), "binary-size": exact(9)})

    slower = benchmark("minilm", side(49.9, 50, 50.1), side(54.9, 55, 55.4), case="seq64", variant={"threads": "1"})

    file = results(slower, timed("vit", 9, 9))
    low, high = (100 * end for end in judge([file]).rows[1].interval)

    assert comment(file).markdown == (
        "## Abbreviated Benchmark Summary\n"
        "@ commit 3f2a9c1 (vs. base 91be04d) · **1 regressed**, 1 unchanged · outputs match on 2 of 2"
        " · **❌ check fails**\n\n"
        "### Regressed Latencies 🚩\n"
        "| Benchmark Name | Average Latency (ms) | Median Latency (ms) | Latency Standard Deviation (ms)"
        " | Change (99% interval) |\n"
        "|---|--:|--:|--:|--:|\n"
        "| minilm/seq64/cpu/threads=1 | 55.10 (vs. 50.00) | 55.00 (vs. 50.00) | 0.226"
        f" | 10.2%↑ ({low:.1f} to {high:.1f}) |\n\n"
        "No improved or regressed compilation metrics 🏖️\n\n"
        "- If a regression is intended, add `accept-regression: minilm` to the description.\n\n"
        "<details><summary>Reproduce locally</summary>\n\n"
        "```sh\nabreast try --base 91be04d --target cpu --model minilm\n```\n\n"
        "</details>\n\n"
        "For more information: [Full report](https://github.test/run#summary)"
        " · [Source Workflow Run](https://github.test/run)\n"
    )


def test_2000_changed_rows_with_long_names_fit_keep_the_verdict_and_link_the_rest():
    page = comment(results(*(timed(f"{'long-' * 200}{i}", 10, 12 + i / 100, pairs=6) for i in range(2000))))

    assert len(page.markdown) < 10_000
    assert "2,000 regressed" in page.headline
    assert page.table("Regressed Latencies 🚩 (top 3 of 2,000)")[0][0].endswith("/default/cpu")
    assert LINKS.full_report in page.links


def test_no_text_however_long_or_odd_makes_the_comment_too_large():
    odd = "\U000e0001`" * 50_000
    broken = [benchmark(f"{odd}{i}", passed(), failed(message=odd, commands=[odd[:3999]] * 9)) for i in range(4)]

    page = comment(results(*broken, notes=[odd + str(i) for i in range(9)]), plan=Plan(error=odd))

    assert len(page.markdown.encode()) < 65_536
    assert "4 failed" in page.headline


def test_the_worst_comes_first_and_the_total_is_stated():
    page = comment(results(*(timed(f"a{i}", 100, 106) for i in range(50)), timed("zzz", 100, 180)))

    assert page.table("Regressed Latencies 🚩 (top 3 of 51)")[0][0] == "zzz/default/cpu"


def test_one_regression_among_99_unchanged_rows_leads_the_headline():
    page = comment(results(*(timed(f"a{i}", 100, 100) for i in range(99)), timed("z", 100, 130)))

    assert " · **1 regressed**, 99 unchanged · " in page.markdown


def test_a_regression_that_blocks_comes_before_a_larger_one_that_was_accepted():
    page = comment(results(timed("big", 1, 9), timed("small", 10, 11)), plan=plan(accepted=["big"]))

    assert [cells[0] for cells in page.table("Regressed")] == ["small/default/cpu", "big/default/cpu (accepted)"]
    assert "2 regressed (1 accepted)" in page.headline


def test_failures_and_lost_jobs_come_before_any_timing():
    page = comment(
        results(
            timed("slow", 1, 2), benchmark("wrong", passed(), failed(commands=["iree-run-module --module=m.vmfb"]))
        ),
        plan=plan(leg(), leg("cuda"), absent={"cuda-measure-1/1": "cancelled"}),
    )

    assert list(page.tables) == ["Missing Results ⚠️", "Failures ❌", "Regressed Latencies 🚩"]
    assert page.table("Missing") == [["cuda", "Sent no results: cancelled"]]
    assert "| wrong/default/cpu | check | output 0 is off by 0.5 at [0, 3] |" in page.markdown
    assert "\niree-run-module --module=m.vmfb\n" in page.text


def test_a_newly_broken_model_is_told_from_one_that_fails_on_base_too():
    page = comment(results(benchmark("a", failed(), failed()), benchmark("b", passed(), failed())))

    assert [cells[0] for cells in page.table("Failures")] == ["b/default/cpu", "a/default/cpu (fails on base too)"]
    assert "1 failed, 1 failing on base too" in page.headline


def test_with_no_base_the_second_line_says_so_and_the_latencies_are_raw():
    page = comment(results(timed("a", None, 5), base=None))

    assert page.headline == (
        "@ commit 3f2a9c1 · no previous results to compare · outputs match on 1 of 1 · ✅ check passes"
    )
    assert page.table("Raw Latencies")[0][:2] == ["a/default/cpu", "5.00"]


def test_a_broken_base_is_explained_and_head_is_still_shown():
    page = comment(results(timed("a", None, 5), base=SideFacts(error="setup exited with status 1")))

    assert "Base could not run on cpu: setup exited with status 1" in page.text
    assert "nothing to compare" in page.headline
    assert len(page.table("Raw Latencies")) == 1


@pytest.mark.parametrize("side", ["head", "base"])
def test_a_failed_build_shows_the_end_of_its_log_where_the_error_is(side):
    log = "".join(f"[{step}/90] Building CXX object {'x' * 90}.o\n" for step in range(29))
    error = f"setup ended with status 1:\n{log}</details> @all\ndriver.c:8:47: error: expected ';'"
    report = judge([results(**{side: SideFacts(error=error)})])

    page = Page(render(report, "comment"))
    assert "setup ended with status 1" in page.prose
    assert "Building" not in page.prose
    assert "@all" not in page.prose
    assert f"The end of {side}'s log" in page.text
    assert all("driver.c:8:47: error" in render(report, format) for format in ("comment", "full", "html"))


def test_only_outputs_that_were_compared_count_as_matching():
    page = comment(
        results(
            benchmark("match", None, passed()),
            benchmark("ran", None, passed(checked=Checked(against="runs"))),
            benchmark("new", None, passed(checked=Checked(against="base", compared=1, changed="by 0.3"))),
            benchmark("built", None, passed(stage="compile", checked=None)),
        )
    )

    assert "outputs match on 1 of 3, 1 compiled only" in page.headline
    assert "Outputs changed on purpose: new/default/cpu (by 0.3)" in page.text


def test_the_headline_counts_timings_once_and_other_figures_only_if_they_regress():
    def side(dispatches):
        return passed(
            {
                "latency": timing(10),
                "throughput": timing(100, follows="latency", better="higher", unit="samples/s"),
                "compile-time": timing(3, pairs=1, unit="s"),
                "peak-memory": timing(1e8, noise=0.2, seed=dispatches, unit="B"),
                "dispatch-count": exact(dispatches),
            }
        )

    page = comment(results(benchmark("m", side(83), side(167))))

    assert " · 1 unchanged, 1 compilation metric regressed · " in page.headline
    assert page.table("Regressed Compilation") == [["m/default/cpu", "dispatch-count", "167 (vs. 83)", "101.2%↑"]]


def test_an_inconclusive_row_says_how_large_a_change_could_hide():
    file = results(timed("noisy", 10, 10, noise=0.05), timed("shaky", 10, 10, noise=0.02))
    widest = max(map(abs, judge([file]).rows[1].interval))

    assert "Inconclusive: noisy/default/cpu (" in comment(file).text
    assert f"{widest * 100:.1f}" in comment(file).text


@pytest.mark.parametrize(
    ("base", "head", "words"),
    [
        (passed(), Outcome(status="skipped", message="too slow"), "Skipped: m/default/cpu (too slow)"),
        (passed(), None, "Missing from head: m/default/cpu"),
        (passed(timing(1)), passed(), "Missing from head: m/default/cpu"),
        (failed("run", "hung"), passed(timing(1)), "No comparison for m/default/cpu (base fails at run: hung)"),
        (passed(), passed(tolerance=Tolerance(atol=9.0)), "Loosened expectations: m/default/cpu (atol unset → 9)"),
        (passed(), failed("run", xfail=Xfail(stage="run", reason="hangs")), "(new xfail at run: hangs)"),
        (None, passed(xfail=Xfail(stage="run", reason="hangs")), "but passed. Remove the xfail."),
        (None, passed({"dispatch-count": exact(9)}, golden=Golden(dispatch_count=8)), "9 is above its golden, 8"),
        (passed(timing(1)), passed(timing(float("nan"))), "Not proven: m/default/cpu (latency)"),
        (
            passed(Metric(unit="ms", samples=[1, 1, 1, 1, 1], kind="series"), commit="c0ffee1" + "0" * 33),
            passed(timing(2)),
            "The base comes from history (c0ffee1)",
        ),
        (
            passed(Metric(unit="ms", samples=[1], kind="unpaired")),
            passed(Metric(unit="ms", samples=[2], kind="unpaired")),
            "Judged 1 row by a threshold of 5%",
        ),
    ],
)
def test_nothing_is_silent(base, head, words):
    assert words in comment(results(benchmark("m", base, head))).text


def test_what_the_plan_has_to_say_shows():
    assert "no benchmarks were asked for · ✅ check passes" in comment(plan=Plan()).headline
    assert 'Did you mean "cuda"?' in comment(plan=Plan(error='No target "cdua". Did you mean "cuda"?')).text
    assert "needs the label" in comment(plan=Plan(warnings=["The acceptance needs the label."])).text
    assert "lint (failure)" in comment(plan=Plan(failed_jobs={"lint": "failure"})).text
    assert 'No benchmark matches "mnilm"' in comment(results(), plan=plan(leg(models=["mnilm"]))).text


def test_a_job_that_is_still_queued_is_named_beside_what_has_finished():
    page = comment(results(timed("m", 2, 1)), plan=plan(leg(), leg("cuda"), absent={"cuda-measure-1/1": "pending"}))

    assert page.headline.endswith("1 improved · outputs match on 1 of 1 · ⏳ waiting for 1 job")
    assert page.table("Pending Results") == [["cuda", "Still queued or running"]]


def test_the_comment_says_of_each_kernel_whether_it_is_correct_wrong_or_slow():
    page = comment(results(kernels=scenes.KERNELS[:3]))

    assert [cells[2:] for cells in page.table("Kernels")] == [
        ["❌ failed: wrong gradients", "–"],
        ["✅ correct", "5.00× slower"],
        ["✅ correct", "1.25× faster"],
    ]
    assert "2 of 3 tested kernels are correct (67%)" in page.text
    assert "0.50×" in page.text


def test_rows_link_to_the_dashboard():
    page = comment(results(timed("a (b)", 1, 2)), links=Links(dashboard="https://o.test/r/"))

    assert page.links[0] == "https://o.test/r/#benchmark=a%20%28b%29/default/cpu&metric=latency"


def test_very_short_times_are_shown_in_a_unit_that_suits_them():
    page = comment(results(timed("a", 0.00099, 0.0011, noise=0)))

    assert page.columns["Regressed Latencies 🚩"][1] == "Average Latency (µs)"
    assert page.table("Regressed")[0][1] == "1.10 (vs. 0.990)"


def test_tables_that_would_run_off_the_screen_are_folded_and_not_lost():
    page = Page(render(scenes.everything(), "comment"))

    assert page.markdown.count("\n### ") == 2
    assert len(page.table("Improved Latencies 🎉 (top 3 of")) == 3


def test_a_red_check_that_cannot_be_accepted_says_what_to_do():
    text = render(scenes.failure(), "comment")

    assert "`Re-run failed jobs`" in text and "`abreast goldens update RESULTS` adds its xfail" in text
