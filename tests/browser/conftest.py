import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import missing

_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# A whole browser would render these for each new window, at twice the cost of the window itself.
_OWN_PAGES = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not path:
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-features={_OWN_PAGES}"])


def _is_trouble(entry, hub_process):
    """A page cannot reach a hub that its test has stopped. Which error Chromium then names is a matter of timing."""
    if entry.type != "error" or "WebSocket" in entry.text:
        return False
    is_network_error = "net::ERR_" in entry.text
    was_stopped = hub_process.poll() is not None
    return not (is_network_error and was_stopped)


@pytest.fixture
def visit(browser):
    """Opens a page as a user. The test fails if any page logs an error, opens a dialog or calls another host."""
    contexts, trouble = [], []

    def visit(hub, path, username="owner"):
        contexts.append(context := browser.new_context())
        cookies = hub.sign_in(username).cookies if username else []
        context.add_cookies([{"name": each.name, "value": each.value, "url": hub.url} for each in cookies])
        page = context.new_page()
        process = hub.process  # a restart replaces it
        page.on("console", lambda entry: _is_trouble(entry, process) and trouble.append((entry.text, entry.location)))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(hub.url) or trouble.append(request.url))
        page.goto(hub.url + path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not trouble, trouble


def type_message(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.get_by_role("button", name="Send").click()
