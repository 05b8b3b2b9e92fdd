import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from tests import tools
from tests.compare.builders import results, timed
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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tools.program("chromium"))


@pytest.fixture
def page(browser):
    page = browser.new_page(offline=True)
    problems = []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


def open_report(page, folder, report):
    path = folder / "report.html"
    path.write_text(render(report, "html", LINKS), encoding="utf-8")
    page.goto(path.as_uri())


@pytest.mark.parametrize("scene", ["clean", "regression", "failure", "five_hundred", "everything", "explained"])
def test_the_comment_fits_one_screen(page, scene):
    page.set_content(GITHUB + to_html(render(getattr(scenes, scene)(), "comment", LINKS)))

    assert page.evaluate("document.body.offsetHeight") < 1000


def test_the_page_plots_each_change_with_its_interval_from_disk(page, tmp_path):
    report = scenes.regression()
    open_report(page, tmp_path, report)

    first = page.evaluate("document.getElementById('chart').data[0]")
    worst = report.rows[1]
    assert (first["name"], first["x"]) == ("regressed", [worst.change])
    assert first["x"][0] + first["error_x"]["array"][0] == pytest.approx(worst.interval[1])
    assert page.locator(".xerror").count() == 25
    page.click("#more")
    assert page.locator(".xerror").count() == 40

    page.fill("#search", "MINILM/seq64")
    assert page.locator(".point").count() == 2
    assert all("minilm/seq64" in text for text in page.locator("tbody tr:visible").all_inner_texts())
    page.select_option("#metric", "dispatch-count")
    assert page.evaluate("document.getElementById('chart').data[0].x") == [pytest.approx(167 / 83 - 1)]


def test_a_name_stays_text_on_the_page_and_in_the_chart(page, tmp_path):
    name = "</script><img src=x><b>&amp;"
    open_report(page, tmp_path, judge([results(timed(name, 1, 2))]))

    assert page.locator("img, b").count() == 0
    assert page.locator("td").first.inner_text() == f"{name}/default/cpu"
    assert page.locator(".ytick").text_content() == f"{name}/default/cpu"


def test_a_page_with_nothing_to_plot_still_works(page, tmp_path):
    open_report(page, tmp_path, judge([results(timed("a", None, 2), base=None)]))

    page.fill("#search", "zzz")
    assert page.locator("tbody tr:visible").count() == 0


def test_a_cause_has_its_charts_and_follows_its_row_through_the_filter(page, tmp_path):
    open_report(page, tmp_path, scenes.explained())
    page.fill("#search", "wav2vec2")

    assert page.locator("tr.cause:visible").count() == page.locator(".explanation:visible").count() == 1
    whole, layer = (page.locator(".explanation:visible .icicle div").nth(at).bounding_box() for at in (0, 1))
    assert layer["width"] / whole["width"] == pytest.approx(6.4 / 55.2, abs=0.01)
    assert layer["y"] > whole["y"]

    page.fill("#search", "minilm")
    right, wrong = (page.locator(".explanation:visible circle").nth(at).bounding_box() for at in (0, 1))
    assert wrong["x"] > right["x"] and wrong["y"] < right["y"]
