import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from abreast.git import Repository
from abreast.history.reader import Reader
from abreast.history.storage import FolderStorage
from abreast.history.store import Store
from abreast.history.views.dashboard import write_site
from abreast.schema.settings.history import dashboard_link
from tests.browser import assert_usable
from tests.history import scene
from tests.history.making import XEON, abreast_of, extend, run
from tests.support import Repo, invoke, write

WEB = "https://example.com/org/compiler"
HOSTILE = "<img src=x onerror=alert(1)> </script> a&b=#1 (é)+ %41"


def build(repo, store, out, aliases=None):
    write_site(Reader(store, Repository(repo.root), aliases or {}).history(), out, "org/compiler", WEB)
    return (out / "index.html").as_uri()


def test_a_rebuild_drops_stale_series_and_a_folder_of_other_files_is_refused(repo, store, history, tmp_path):
    store.add([run(*extend(repo.root, 1), {"a": 1.0, "b": 2.0})])
    for narrowing, files in [([], 5), (["--model", "a"], 4)]:
        history("dashboard", "--out", tmp_path / "site", *narrowing)
        assert len(list((tmp_path / "site/data").iterdir())) == files
    write(tmp_path / "docs", {"index.html": "mine"})
    assert "not a dashboard's" in history("dashboard", "--out", tmp_path / "docs", status=2).stderr
    assert (tmp_path / "docs/index.html").read_text() == "mine"


def in_a_browser(test):
    return pytest.mark.slow(pytest.mark.needs("chromium")(test))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboard")


@pytest.fixture(scope="module")
def line(home):
    repo, store = Repo.create(home / "repo"), Store(FolderStorage(home / "history"))
    commits = scene.fill(repo.root, store)
    build(repo, store, home / "a síte")
    return commits


@pytest.fixture
def visit(page, home, line):
    """Opens an address of the scene's site, from disk."""

    def go(address=""):
        page.goto(f"{(home / 'a síte/index.html').as_uri()}#{address}")
        settle(page)

    return go


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("main[aria-busy=false]")
    page.wait_for_function("[...document.querySelectorAll('.plot')].every((one) => one.firstChild)")


def texts(page, selector):
    settle(page)
    return page.locator(selector).all_inner_texts()


def back(page):
    page.go_back()
    settle(page)


@in_a_browser
def test_changes_go_by_commit_with_regressions_first_and_say_what_to_do_next(page, visit, line):
    visit()
    assert texts(page, "h2")[0] == "Failing 1"
    cards = texts(page, "#changes > li")
    assert cards[0].startswith(f"{line[228][:7]} Pad matmul") and "regressed" in cards[0]
    assert f"Last good: {line[227][:7]}" in cards[0] and scene.CAUSE in cards[0]
    [bump] = [card for card in cards if "Bump LLVM" in card]
    assert "iree 3.13 → 3.14" in bump and "improved" in cards[-1]
    assert_usable(page)

    page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text } }")
    page.get_by_role("button", name="Copy").first.click()
    ends = f"--good {line[225][:12]} --bad {line[230][:12]}"
    assert (
        page.evaluate("copied")
        == f"abreast bisect {ends} --target x86_64 --model resnet/default/x86_64 --metric latency"
    )

    page.get_by_label("Changes").select_option("regressions")
    assert "improved" not in texts(page, "#changes")[0]


@in_a_browser
def test_a_failure_outlasts_any_filter_with_each_reason_at_its_commit_and_on_its_machine_alone(page, visit, line):
    visit("metric=latency&q=whisper+latency")
    crash, wrong = texts(page, "#failures .reason")
    assert f"Failing at compile since {line[237][:7]}" in crash and scene.COMPILER_ERROR in crash
    assert f"Failed at check from {line[232][:7]} until {line[237][:7]}. Last good: {line[231][:7]}" in wrong
    assert texts(page, "#failures h3") == ["whisper/default/x86_64 on Zen (8 cores)"]
    assert [text.split()[-1] for text in texts(page, "#series td[data-label=Latest]")] == ["ms", "ms", "Failing"]

    page.click("#failures h3 a")
    assert texts(page, "#latest")[0].startswith("Failing") and page.locator(".gap.failed").count() == 2
    assert page.evaluate("document.activeElement.textContent") == "whisper/default/x86_64"
    assert_usable(page)
    page.get_by_role("link", name="Xeon").click()
    assert texts(page, "#latest")[0].startswith("Latest 17") and page.locator("#failures, .gap").count() == 0


@in_a_browser
def test_a_past_failure_breaks_the_line_and_a_removed_benchmark_is_retired(page, visit):
    visit("benchmark=bert/default/x86_64")
    gap = page.locator(".gap.failed").bounding_box()
    before, after = (page.locator(".level").nth(at).bounding_box() for at in (0, 1))
    assert before["x"] + before["width"] - 4 < gap["x"] < gap["x"] + gap["width"] < after["x"] + 4

    visit("benchmark=mobilenet/default/x86_64")
    assert texts(page, "#latest")[0].startswith("Retired") and page.locator(".gap.retired").count() == 1


@in_a_browser
def test_back_undoes_one_step_and_keeps_the_lists_length_and_place(page, visit, line):
    visit("series-shown=2")
    page.get_by_label("Search").press_sequentially("DEFAULT x86")
    page.get_by_label("Metric").select_option("latency")
    page.click("#more-series")
    assert page.url.endswith("#series-shown=202&q=DEFAULT+x86&metric=latency") and len(texts(page, "#series a")) == 7

    last = page.locator("#series a").last
    last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    last.click()
    settle(page)
    assert page.evaluate("scrollY") == 0 < place
    back(page)
    assert len(texts(page, "#series a")) == 7 and page.evaluate("scrollY") == place
    assert last.evaluate("(link) => link === document.activeElement")
    back(page)
    assert (page.input_value("#search"), page.get_by_label("Metric").input_value()) == ("DEFAULT x86", "")
    back(page)
    assert page.input_value("#search") == ""

    page.fill("#search", line[181][:8])
    assert len(texts(page, "#changes .reason")) == 3  # The step there, and lstm's drift on both targets.
    page.click("#found a")
    assert page.get_by_role("link", name="Open the commit").get_attribute("href") == f"{WEB}/commit/{line[181]}"


@in_a_browser
def test_a_chart_is_read_and_zoomed_by_pointer_and_keyboard_and_its_axis_refits(page, visit, line):
    def ticks():
        settle(page)
        return [float(text) for text in page.locator("#chart .tick").all_text_contents()]

    visit("benchmark=minilm/default/x86_64&metric=latency")
    whole, start = ticks(), page.url
    box = page.locator("#chart").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + 100
    (page.touchscreen.tap if page.is_phone else page.mouse.click)(*middle)
    assert re.match(r"17\.\d+ ms at \w{7} .* Change 1", page.inner_text(".readout"))
    assert page.url == start and len(page.context.pages) == 1

    page.get_by_role("link", name="Last 30 commits").click()
    assert ticks()[0] > whole[0] + 0.5
    page.focus("#chart")
    for key in ("Home", "ArrowRight"):
        page.keyboard.press(key)
    assert line[211][:7] in page.inner_text(".readout")
    page.keyboard.press("+")
    settle(page)
    assert page.url.endswith(f"start={line[210][:12]}&end={line[225][:12]}")
    assert page.evaluate("document.activeElement.id") == "chart"
    page.get_by_role("link", name="Reset").click()
    assert (ticks(), page.url) == (whole, start)

    if page.is_phone:
        touch = page.context.new_cdp_session(page)
        for kind, y in [("touchStart", 0), *(("touchMove", 15 * step) for step in range(1, 8))]:
            touch.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": middle[0], "y": middle[1] - y}]}
            )
        page.wait_for_function("scrollY > 50")
        assert page.url == start
    else:
        page.mouse.move(*middle)
        page.mouse.down()
        page.mouse.move(middle[0] + 100, middle[1])
        page.mouse.up()
        assert ticks()[-1] < whole[-1] and "start=" in page.url


@in_a_browser
def test_two_targets_share_a_chart_and_have_a_ratio_an_index_and_a_pass_rate(page, visit):
    def last_point(chart):
        settle(page)
        page.press(chart, "End")
        return page.inner_text(f"{chart} + .readout strong")

    visit("benchmark=lstm/default/x86_64")
    page.get_by_label("Compare with").select_option("lstm/default/mi300")
    assert float(last_point("#ratio").split()[0]) == pytest.approx(2, rel=0.04)
    assert page.locator("#chart .dots").count() == 2

    visit("page=target&target=x86_64&against=mi300")
    assert last_point("#pass-rate") == "80 % against 100 %"
    assert 95 < float(last_point("#index").split()[0]) < 104
    assert "over 2 benchmarks" in texts(page, "#mean")[0]
    page.get_by_role("button", name="Dark").click()
    assert_usable(page)
    page.reload()
    assert page.get_attribute("html", "data-theme") == "dark"


def assert_same_as_the_command(page, repo, folder, base, head):
    printed = invoke("history", "compare", base, head, "--folder", folder, cwd=repo).stdout.splitlines()
    assert texts(page, "#overall") == printed[:1]
    rows = [re.findall(r"[-+][\d.]+%", row) for row in texts(page, "#shares tbody tr")]
    assert rows == [re.findall(r"[-+][\d.]+%", row) for row in printed[3 : 3 + len(rows)]] != []


@in_a_browser
def test_two_commits_are_compared_as_the_command_compares_them(page, visit, home, line):
    visit("page=compare")
    page.get_by_label("Base").fill(line[130][:8])
    page.keyboard.press("Enter")
    assert_same_as_the_command(page, home / "repo", home / "history", line[130], line[-1])
    assert [text.split("/")[0] for text in texts(page, "#began h3, #stopped h3")] == ["whisper", "bert"]
    assert_usable(page)


@in_a_browser
def test_paired_runs_and_a_broken_build_show_as_they_do_in_the_command(page, repo, store, tmp_path):
    line = extend(repo.root, 4)
    store.add([abreast_of(line[at], line[at - 1], [at, at, at], [at * 1.1, at * 1.11, at * 1.09]) for at in (1, 2)])
    store.add([run(line[3], {}).model_copy(update={"error": "setup failed\nld: no such file"})])
    url = build(repo, store, tmp_path / "site")
    page.goto(f"{url}#page=compare&base={line[1]}&head={line[2]}")
    assert_same_as_the_command(page, repo.root, store.storage.path, line[1], line[2])
    page.get_by_role("link", name="Overview").click()
    assert re.search(f"(?s)The setup of cpu.*since {line[3][:7]}.*failed\nld", texts(page, "#failures")[0])


@in_a_browser
def test_names_stay_text_and_old_names_have_addresses_and_unknown_ones_say_so(page, repo, store, tmp_path):
    line = extend(repo.root, 2, subject=lambda _: HOSTILE)
    page.goto(build(repo, store, tmp_path / "empty"))
    page.get_by_text("No run is stored yet.").wait_for()
    store.add([run(line[0], {"old": 1.0}), run(line[1], {HOSTILE: 2.0}), run(line[0], {"old": 9.0}, machine=XEON)])
    url = build(repo, store, tmp_path / "site", {"old": HOSTILE})
    for name in (HOSTILE, "old"):
        page.goto(dashboard_link(url, f"{name}/default/cpu", "latency"))
        assert texts(page, "h2")[0] == f"{HOSTILE}/default/cpu"
    page.press("#chart", "End")
    assert HOSTILE in page.inner_text(".readout") and page.locator("img").count() == 0
    for address in ("benchmark=zzz", "commit=zzz", "page=target&target=zzz", "page=compare&base=zzz", "q=zzz"):
        page.goto(f"{url}#{address}")
        assert re.search(r'(has no \w+|matches) "zzz"', texts(page, "main")[0])


@in_a_browser
def test_under_a_sub_path_it_shows_that_it_loads_and_every_link_leads_somewhere(page, home, line):
    released = threading.Event()

    class Pages(SimpleHTTPRequestHandler):
        def do_GET(self):
            if "overview.js?" in self.path:
                released.wait(60)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=home)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a%20s%C3%ADte/"
        page.goto(url, wait_until="domcontentloaded")
        assert page.inner_text("#status") == "Loading…"
        released.set()
        settle(page)
        for href in page.evaluate("[...new Set([...document.links].map((link) => link.href))]"):
            if not href.startswith(WEB):
                page.goto(href)
                assert texts(page, "h2")[0] not in ("Not found", "Something went wrong"), href
        server.shutdown()
    assert all(address.startswith(url) for address in page.requested)
    assert sum(file.stat().st_size for file in (home / "a síte").glob("*.js")) < 100_000
