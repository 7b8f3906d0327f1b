import re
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


@pytest.fixture
def visit(browser):
    """Opens a page as a user. The test fails if any page logs an error, opens a dialog or calls another host."""
    contexts, trouble = [], []

    def visit(hub, path, username="owner"):
        contexts.append(context := browser.new_context())
        cookies = hub.sign_in(username).cookies if username else []
        context.add_cookies([{"name": each.name, "value": each.value, "url": hub.url} for each in cookies])
        page = context.new_page()
        page.on(
            "console",
            lambda entry: (
                entry.type == "error"
                and not re.search("WebSocket|ERR_CONNECTION", entry.text)
                and trouble.append((entry.text, entry.location))
            ),
        )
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
