import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from tests.browser import assert_usable
from tests.compare.builders import benchmark, failed, passed, results, timed
from tests.report import scenes
from tests.report.github import LINKS, to_html

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium")]

# The width, type and spacing of a comment on github.com.
GITHUB = """<!doctype html><style>
body { width: 780px; margin: 0; font: 14px/1.5 "Liberation Sans", Arial, sans-serif }
h2 { font-size: 1.5em; margin: 0 0 16px; padding-bottom: .3em } h3 { font-size: 1.25em; margin: 24px 0 16px }
p, ul, table, details { margin: 0 0 16px } table { border-collapse: collapse }
td, th { border: 1px solid #d1d9e0; padding: 6px 13px }
</style>"""


def open_report(page, folder, report):
    path = folder / "report.html"
    path.write_text(render(report, "html", LINKS), encoding="utf-8")
    page.goto(path.as_uri())


@pytest.mark.parametrize("scene", ["clean", "regression", "failure", "five_hundred", "everything", "explained"])
def test_the_comment_fits_one_screen(browser, scene):
    page = browser.new_page(offline=True)
    page.set_content(GITHUB + to_html(render(getattr(scenes, scene)(), "comment", LINKS)))

    assert page.evaluate("document.body.offsetHeight") < 1000


def test_the_page_plots_each_change_with_its_interval_from_disk(page, tmp_path):
    open_report(page, tmp_path, scenes.regression())

    first = page.locator("#chart li").first
    assert first.locator(".size").inner_text().endswith("regressed") and first.locator(".point").inner_text() == "▲"
    track, zero, interval, point = (
        first.locator(f".{name}").bounding_box() for name in ("track", "zero", "interval", "point")
    )
    assert zero["x"] < interval["x"] < point["x"] < interval["x"] + interval["width"] and track["width"] > 300
    assert page.locator("#chart li").count() == 25
    page.click("#more")
    page.reload()
    assert page.locator("#chart li").count() == 40

    page.select_option("#metric", "dispatch-count")
    assert first.locator(".size").inner_text() == "101.2%↑ regressed"
    assert_usable(page)


def test_a_filter_opens_the_rows_of_one_benchmark_with_true_counts_and_back_undoes_it(page, tmp_path):
    open_report(page, tmp_path, scenes.five_hundred())
    whole = page.locator("summary:visible").all_inner_texts()

    def assert_filtered():
        names = page.locator("td:first-child:visible").all_inner_texts()
        assert set(names) == {"resnet-50/seq1984/x86_64/threads=1"} and len(names) == 4
        counts = [text.split(" of ") for text in page.locator(".count:visible").all_inner_texts()]
        assert sum(int(shown) for shown, _ in counts) == 4 and page.inner_text("#found") == "4 rows match."

    page.locator("#search").press_sequentially("=1 RESNET q1984")
    assert_filtered()
    page.goto("about:blank")
    page.go_back()
    assert_filtered()
    page.go_back()
    assert page.input_value("#search") == "" and page.locator("summary:visible").all_inner_texts() == whole


def test_failures_are_on_the_first_screen_and_a_compilers_error_keeps_its_lines(page, tmp_path):
    error = "m.mlir:3:5: error: bad operand\n  %0 = add %a\n       ^"
    others = [timed(f"m{at}", 1, 2) for at in range(40)]
    open_report(page, tmp_path, judge([results(*others, benchmark("lstm", passed(), failed("compile", error)))]))

    cell = page.locator("td.lines")
    assert cell.inner_text() == error
    assert cell.bounding_box()["y"] + cell.bounding_box()["height"] < page.viewport_size["height"]


def test_a_name_stays_text_on_the_page_and_in_the_chart(page, tmp_path):
    name = "</script><img src=x><b>&amp;"
    open_report(page, tmp_path, judge([results(timed(name, 1, 2))]))

    assert page.locator("img, b").count() == 0
    assert page.locator("td").first.inner_text() == f"{name}/default/cpu"
    assert page.locator("#chart .name").text_content() == f"{name}/default/cpu"


def test_a_page_with_nothing_to_plot_still_works(page, tmp_path):
    open_report(page, tmp_path, judge([results(timed("a", None, 2), base=None)]))

    page.fill("#search", "zzz")
    assert page.locator("tbody tr:visible").count() == 0
    assert page.inner_text("#found") == 'No benchmark matches "zzz".'


def test_a_cause_has_its_charts_and_follows_its_row_through_the_filter(page, tmp_path):
    open_report(page, tmp_path, scenes.explained())
    assert_usable(page)
    page.fill("#search", "wav2vec2")

    assert page.locator("tr.cause:visible").count() == page.locator(".explanation:visible").count() == 1
    whole, layer = (page.locator(".explanation:visible .icicle div").nth(at).bounding_box() for at in (0, 1))
    assert layer["width"] / whole["width"] == pytest.approx(6.4 / 55.2, abs=0.01)
    assert layer["y"] > whole["y"]

    page.fill("#search", "minilm")
    right, wrong = (page.locator(".explanation:visible circle").nth(at).bounding_box() for at in (0, 1))
    assert wrong["x"] > right["x"] and wrong["y"] < right["y"]
