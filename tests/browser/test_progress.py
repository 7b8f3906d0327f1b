import threading

from playwright.sync_api import expect

from tests.agents.kinds.test_a2a_dialects import artifact, card, status
from tests.browser.conftest import type_message
from tests.support.upstream import stream


def test_progress_is_one_line_of_text_that_changes_and_goes(fresh, upstream, visit):
    second, answer = threading.Event(), threading.Event()
    markup = "<img src=x onerror=alert(1)> **Asking** legal"
    upstream.script("GET far", card(f"{upstream.root}/far"))
    notes = [status("WORKING", "Reading the contract"), second, status("WORKING", markup), answer]
    upstream.script("far", stream(*notes, artifact("It is fine."), status()))
    far = {"name": "far", "kind": "a2a", "url": f"{upstream.root}/far", "keywords": ["contract"]}
    fresh.run("apply", fresh.write({"agents": [far]}))
    fresh.start().populate()
    chat = visit(fresh, "/")
    line, announced = chat.locator(".progress"), chat.locator("#announcer[aria-live=polite]")

    chat.get_by_label("Agent", exact=True).select_option("far")
    type_message(chat, "Check this contract")
    expect(line).to_have_text("Reading the contract")
    expect(announced).to_have_text("Reading the contract")
    second.set()
    expect(line).to_have_text(markup)
    expect(announced).to_have_text(markup)

    answer.set()
    expect(chat.locator(".markdown")).to_have_text("It is fine.")
    expect(line).to_have_count(0)
    expect(announced).to_be_empty()
