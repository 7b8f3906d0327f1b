import re

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support import wait_for


def test_a_thumbs_down_is_labelled_from_the_keyboard_replayed_applied_and_undone(server, visit):
    message = "Compose a <b>fraction</b> from these"

    def intent():
        return server.post("/api/route", {"message": message}).json()["intent"]

    chat = visit(server, "/", "teammate")
    type_message(chat, message)
    expect(chat.locator(".badge")).to_contain_text("poet")
    chat.get_by_role("button", name="Bad answer").click()
    wait_for(lambda: server.query("select 1 from routing_decision where not good"))
    chat.reload()
    expect(chat.get_by_role("button", name="Bad answer")).to_have_attribute("aria-pressed", "true")

    review = visit(server, "/review/")
    first = review.locator(".item").first
    expect(first).to_contain_text(re.compile(f"thumbs down.*{message}", re.DOTALL))
    expect(first).to_be_focused()
    review.keyboard.press(first.locator("[value=maths]").get_attribute("data-key"))
    review.get_by_role("link", name="Replay 1 draft").click()
    expect(review.locator("#summary")).to_contain_text("1 would be fixed, 0 broken")
    assert intent() == "poet"

    review.get_by_role("button", name="Apply").click()
    wait_for(lambda: intent() == "maths")
    review.get_by_label("Text to try").fill(message)
    expect(review.locator("#tried li").first).to_contain_text(re.compile(f"maths.*{message}", re.DOTALL))
    expect(review.locator("#precision")).to_contain_text("0%")

    review.get_by_role("button", name="Undo").click()
    wait_for(lambda: intent() == "poet")


def test_edited_examples_wait_for_their_replay(server, visit):
    page = visit(server, "/review/examples/maths/")
    page.get_by_role("textbox").fill("Only this one")
    page.get_by_role("button", name="Replay").click()
    expect(page.locator("main")).to_contain_text("1 example(s) added, 3 removed")
    page.get_by_role("button", name="Discard all").click()
    expect(page.locator("main")).to_contain_text("There are no drafts")
    assert "Only this one" not in str(server.query("select examples from agents_agentconfig"))
