"""Fixtures that drive the Chromium on PATH. Import both into a test module: `from browser import browser, page`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 844}


@pytest.fixture(scope="module")
def browser():
    """One for each module, since Playwright's event loop keeps other tests from starting their own."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Browser tests need chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A new page at a laptop's width. An uncaught script error or a content security violation fails the test."""
    faults = []
    with browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert not faults


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
