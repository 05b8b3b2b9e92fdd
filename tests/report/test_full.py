import pytest

from abreast.schema.errors import InputError
from abreast.schema.results import SideFacts
from tests.compare.builders import benchmark, failed, passed, plan, results, timed, timing
from tests.report.github import full


def test_the_full_report_has_every_row_and_each_failures_commands_and_log():
    wrong = failed(commands=["iree-compile 'a b.mlir'"], log="line 1\n```\nline 3")
    file = results(
        *(timed(f"slow{i}", 1, 2) for i in range(5)),
        timed("same", 1, 1),
        benchmark("wrong", passed(), wrong),
        head=SideFacts(packages={"iree-base-compiler": "3.14"}),
        base=SideFacts(packages={"iree-base-compiler": "3.13"}),
    )

    page = full(file, plan=plan(notes=["The label asks for cpu."]))

    assert (len(page.table("Regressed Latencies")), len(page.table("Similar Latencies"))) == (5, 1)
    for words in ("iree-compile 'a b.mlir'", "line 1\n```\nline 3", "3.14 (vs. 3.13)", "The label asks for cpu."):
        assert words in page.text


def test_the_full_report_shows_the_shapes_of_the_inputs_with_any_names():
    named = passed(facts={"inputs": "1x4xi64", "named inputs": "ids: 1x4xi64"})
    file = results(benchmark("a", None, named), benchmark("b", None, passed(facts={"inputs": "2xf32"})), base=None)

    assert [cells[1] for cells in full(file).table("Inputs")] == ["ids: 1x4xi64", "2xf32"]


def test_the_geometric_mean_covers_only_the_benchmarks_that_both_sides_have():
    both = [timed("a", 1, 4, noise=0), timed("b", 1, 1, noise=0)]

    page = full(results(*both, timed("gone", 1000, None), timed("new", None, 1000)))

    assert "2 latencies that are on both sides: +100.0%" in page.text


def test_with_no_base_a_latency_shows_its_own_interval():
    [cells] = full(results(timed("a", None, 10, noise=0.02), base=None)).table("Raw Latencies")

    low, high = map(float, cells[-1].split(" to "))
    assert 9.5 < low < float(cells[1]) < high < 10.5


def test_a_report_too_large_for_a_job_summary_is_cut_and_says_so():
    base, head = passed(timing(1, pairs=6)), passed(timing(2, pairs=6))

    page = full(results(*(benchmark(f"{'é' * 250}{i}", base, head) for i in range(1200))))

    assert 500_000 < len(page.markdown.encode()) <= 1 << 20
    assert "of 1,200)" in page.text
    assert "Tables are cut" in page.text


VARIANTS = results(
    *(
        timed("vit", None, latency, noise=0, target=target, variant={"precision": precision, "threads": threads})
        for target, precision, threads, latency in [
            ("eager", "fp32", "1", 40),
            ("eager", "fp32", "4", 12),
            ("eager", "bf16", "1", 20),
            ("eager", "bf16", "4", 24),
            ("iree", "fp32", "4", 6),
        ]
    )
)


@pytest.mark.parametrize(
    ("against", "speeds"),
    [
        (None, ["3.33× faster", "2.00× faster", "1.67× faster", "6.67× faster"]),
        ("precision=fp32", ["2.00× faster", "2.00× slower"]),
        ("eager", ["2.00× faster"]),
    ],
)
def test_variants_and_targets_stand_beside_the_reference_that_is_most_like_them(against, speeds):
    assert [cells[3] for cells in full(VARIANTS, against=against).table("Side by Side")] == speeds


def test_an_unknown_reference_gets_a_suggestion():
    with pytest.raises(InputError, match='Did you mean "precision=fp32"'):
        full(VARIANTS, against="precison=fp32")
