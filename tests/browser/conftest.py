"""These tests drive the Chromium or Chrome that is on the PATH."""

import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


def watched_page(browser, **options):
    """A JavaScript error or a request to another host fails the test."""
    errors, requests = [], []
    with browser.new_page(**options) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not errors
    assert not [url for url in requests if not url.startswith(("file:", "http://127.0.0.1:"))]


@pytest.fixture
def page(browser):
    yield from watched_page(browser)


@pytest.fixture
def phone(browser):
    yield from watched_page(browser, **PHONE)
