"""Follows docs/tutorial.md, with its own files, commands and messages."""

import re

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.links import printed_link
from tests.support.manual import blocks, page_text, run_lines

TUTORIAL = page_text("docs/tutorial.md")


def send(page, url, message):
    page.goto(url)
    type_message(page, message)


def test_the_tutorial(fresh, encoder, browser):
    del fresh.env["HUB_ENCODER"], fresh.env["HUB_PLUGINS"]
    fresh.write(blocks(TUTORIAL, "python")[0], "lunch.py")
    fresh.write(blocks(TUTORIAL, "yaml")[0])
    set_up, trace = blocks(TUTORIAL, "sh")
    large_order, misrouted = re.findall(r"[Ss]end \*\*(.+?)\*\*", TUTORIAL)
    run_lines(fresh, set_up)

    fresh.start()
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(printed_link(fresh))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{fresh.url}/")
        send(page, fresh.url, large_order)
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("25 portions are on their way")).to_be_visible()

        send(page, fresh.url, misrouted)
        expect(page.get_by_role("button", name="Copy")).to_be_visible()
        expect(page.locator(".reply")).to_contain_text("lentil soup")
        page.get_by_role("link", name="Decisions").click()
        page.get_by_role("link", name=misrouted).click()
        page.get_by_label("This should have gone to").select_option("kitchen")
        page.get_by_role("button", name="Label").click()
        page.get_by_role("link", name="Replay and apply it").click()
        expect(page.locator("#summary")).to_contain_text("1 would be fixed, 0 broken and 0 otherwise moved")
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_text("Applied.")).to_be_visible()
    run_lines(fresh, f'agenthub ask "{misrouted}"  # -> 5 portions are on their way\n{trace}')
