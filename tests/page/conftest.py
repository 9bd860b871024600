"""The task page in Chromium."""

import pytest


@pytest.fixture(autouse=True)
def site(live_server, settings):
    settings.PAIRLAB_LOCAL_URL = live_server.url.replace("localhost", "127.0.0.1")


@pytest.fixture
def open_page(browser):
    """Open an address in a new browser, or in a new tab `beside` a page."""
    contexts, errors = [], []

    def open_page(url, beside=None, **device):
        contexts.append(beside.context if beside else browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
