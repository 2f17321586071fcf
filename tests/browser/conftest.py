"""A real Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services import chromium

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not chromium():
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


@pytest.fixture
def new_page(browser):
    """Opens a page in a browser profile of its own. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def open_page(client=None, url=None, **options):
        contexts.append(context := browser.new_context(**options))
        if client:
            context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": url}])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
