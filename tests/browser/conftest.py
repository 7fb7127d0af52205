import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import passlens

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # With no Chromium on the path, Playwright takes its own.
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def server():
    server = passlens.ui(port=0, browser=False, block=False)
    yield server
    server.stop()


@pytest.fixture
def visit(browser, server):
    """Opens a tab. The test fails if any tab logs an error, or asks another host for anything."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(15_000)
    problems = []

    def open_tab(query="", url=server.url):
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((url, "blob:", "data:")) or problems.append(sent.url))
        page.goto(url + query)
        return page

    yield open_tab
    context.close()
    assert problems == []
