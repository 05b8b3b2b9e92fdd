import pytest

from abreast.git import Repository
from abreast.history.reader import Reader
from abreast.history.storage import FolderStorage
from abreast.history.store import Store
from abreast.history.views.dashboard import write_site
from abreast.schema.settings.history import dashboard_link
from tests import tools
from tests.history import scene
from tests.history.making import XEON, extend, run
from tests.support import Repo, write

WEB = "https://example.com/org/compiler"
HOSTILE = "<img src=x onerror=alert(1)> </script> a&b=#1 (é)+ %41"


def build(repo, store, out, aliases=None):
    write_site(Reader(store, Repository(repo.root), aliases or {}).history(), out, "org/compiler", WEB)
    return (out / "index.html").as_uri()


def test_a_rebuild_drops_stale_series_and_a_folder_of_other_files_is_refused(repo, store, history, tmp_path):
    store.add([run(*extend(repo.root, 1), {"a": 1.0, "b": 2.0})])
    for narrowing, files in [([], 4), (["--model", "a"], 3)]:
        history("dashboard", "--out", tmp_path / "site", *narrowing)
        assert len(list((tmp_path / "site/data").iterdir())) == files
    write(tmp_path / "docs", {"index.html": "mine"})
    assert "not a dashboard's" in history("dashboard", "--out", tmp_path / "docs", status=2).stderr
    assert (tmp_path / "docs/index.html").read_text() == "mine"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tools.program("chromium"))


@pytest.fixture
def page(browser):
    """It is offline, and fails the test on any error, dialog or request beyond the disk."""
    page, problems = browser.new_page(offline=True), []
    page.requested = []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert problems == [] and all(url.startswith("file:") for url in page.requested)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("dashboard")
    repo, store = Repo.create(home / "repo"), Store(FolderStorage(home / "history"))
    line = scene.fill(repo.root, store)
    return build(repo, store, home / "a síte"), line


def column(page, table, number):
    page.wait_for_selector("h2")
    return page.locator(f"#{table} td:nth-child({number})").all_inner_texts()


def chart(page, what):
    page.wait_for_selector("#chart .scatterlayer")
    return page.evaluate(f"document.getElementById('chart').{what}")


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_first_page_puts_recent_changes_first_and_loads_no_chart(page, site):
    url, line = site
    page.goto(url)
    assert column(page, "changes", 2)[0] == "resnet/default/x86_64"
    assert page.locator("h2").first.inner_text().startswith("Recent changes")
    assert page.get_attribute("#changes td:nth-child(5) a", "href") == f"{WEB}/commit/{line[228]}"
    assert sum("drift" in text for text in column(page, "changes", 4)) == 1
    assert column(page, "failures", 2) == [line[235][:7]]
    assert [url for url in page.requested if "plotly" in url or "/data/" in url] == [page.requested[-1]]


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_search_and_filters_make_an_address_that_gives_the_same_view(page, site):
    page.goto(site[0])
    page.wait_for_selector("#series")
    page.get_by_label("Search benchmarks").press_sequentially("WHIS default")
    page.get_by_label("Target").select_option("mi300")
    page.get_by_label("Metric").select_option("latency")
    page.wait_for_function("document.querySelectorAll('#series tbody tr').length === 1")
    assert page.url.endswith("#q=WHIS+default&target=mi300&metric=latency")
    page.reload()
    assert column(page, "series", 1) == ["whisper/default/mi300"]


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_a_comments_link_opens_a_chart_with_its_band_changes_and_commits(page, site):
    url, line = site
    page.goto(dashboard_link(url, "minilm/default/x86_64", "latency"))
    low, high, level, runs = chart(page, "data")
    assert len(runs["y"]) == scene.COMMITS and low["y"][0] < level["y"][0] < high["y"][0]
    assert high["y"][0] / level["y"][0] == pytest.approx(1.018, abs=0.004)
    assert [shape["x1"] for shape in chart(page, "layout.shapes")] == [70, 181]

    page.evaluate("window.open = (address) => { window.opened = address }")
    box = page.locator("#chart .scatterlayer .point").nth(181).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert "Bump LLVM" in page.wait_for_selector(".hovertext").text_content()
    page.mouse.down()
    page.mouse.up()
    assert page.wait_for_function("window.opened").json_value() == f"{WEB}/commit/{line[181]}"

    page.get_by_role("link", name="binary-size").click()
    page.wait_for_function("document.getElementById('chart').layout?.yaxis.title.text === 'binary-size (KiB)'")
    page.go_back()
    page.wait_for_function("document.getElementById('chart').layout?.yaxis.title.text === 'latency (ms)'")


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(dashboard_link(site[0], "lstm/default/x86_64", "latency"))
    assert chart(page, "layout.paper_bgcolor") == "#0d1117"
    page.get_by_role("button", name="Light").click()
    page.wait_for_function("document.getElementById('chart').layout?.paper_bgcolor === '#ffffff'")
    page.reload()
    assert chart(page, "layout.paper_bgcolor") == "#ffffff"


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_names_stay_text_and_old_names_and_other_hardware_have_addresses(page, repo, store, tmp_path):
    line = extend(repo.root, 2, subject=lambda _: HOSTILE)
    store.add([run(line[0], {"old": 1.0}), run(line[1], {HOSTILE: 2.0}), run(line[0], {"old": 9.0}, machine=XEON)])
    url = build(repo, store, tmp_path / "site", {"old": HOSTILE})
    for name in (HOSTILE, "old"):
        page.goto(dashboard_link(url, f"{name}/default/cpu", "latency"))
        assert chart(page, "data[3].y") == [1, 2]
        assert page.locator("h2").first.inner_text() == f"{HOSTILE}/default/cpu"
    assert "<img" not in chart(page, "data[3].text[0]") and page.locator("img").count() == 0
    page.get_by_role("link", name="Xeon").click()
    page.wait_for_function("document.getElementById('chart').data?.[3].y[0] === 9")


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_an_empty_history_and_an_unknown_benchmark_say_so(page, repo, store, tmp_path):
    extend(repo.root, 1)
    url = build(repo, store, tmp_path / "site")
    page.goto(url)
    page.get_by_text("No run is stored yet.").wait_for()
    page.goto(dashboard_link(url, "fresh/default/cpu", "latency"))
    page.get_by_text("History has no figures for this benchmark.").wait_for()
