"""Chromium, on a desktop and on a phone."""

import pytest

from tests import tools

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 800}, "has_touch": True},
}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tools.program("chromium"))


@pytest.fixture(params=SCREENS)
def page(browser, request):
    """It fails the test on any error or dialog, and on a request beyond the disk and loopback."""
    page, problems = browser.new_page(**SCREENS[request.param]), []
    page.requested, page.is_phone = [], request.param == "phone"
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert problems == [] and all(url.startswith(("file:", "http://127.0.0.1:")) for url in page.requested)


def assert_usable(page):
    """Nothing lies beyond the screen's edge or is cut off by its own box, and axe finds nothing."""
    from axe_playwright_python.sync_playwright import Axe

    beyond = """[...document.querySelectorAll("body, td, p, pre, li, select")]
        .filter((one) => one.getBoundingClientRect().right > innerWidth || one.scrollWidth > one.clientWidth + 1)
        .map((one) => one.textContent.slice(0, 80))"""
    assert page.evaluate(beyond) == []
    violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    assert [(found["id"], found["nodes"][0]["html"]) for found in violations] == []
