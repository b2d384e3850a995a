"""A real browser. Import `browser` and `page` into a test module to use them."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


# Playwright runs an event loop in this thread, which must not outlast the module's tests.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        reason = "This test needs a browser: install chromium."
        if os.environ.get("LEAFWATCH_TEST_REQUIRE_KAFKA"):
            pytest.fail(reason)
        pytest.skip(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab of its own. An uncaught error in its scripts fails the test."""
    errors = []
    with browser.new_context() as context:
        context.on("weberror", lambda failure: errors.append(failure.error))
        yield context.new_page()
    assert not errors
