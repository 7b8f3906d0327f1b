import threading

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.upstream import say

CARD = "4111 1111 1111 1111"
TABLE = "| Item | Size | Price |\n|:--|:-:|--:|\n| Tea | S | 3.50 |"
NOTES = [{"name": f"notes of day {day}.txt", "mimeType": "text/plain", "buffer": b"a"} for day in range(5)]


def converse(chat, text):
    replies = chat.get_by_role("button", name="Good answer")
    count = replies.count()
    type_message(chat, text)
    expect(replies).to_have_count(count + 1)


def test_a_starter_prompt_leaves_the_draft_and_send_stays_on_a_small_screen(server, provider, visit):
    provider.script("poet", say(TABLE))
    chat = visit(server, "/", "outsider")
    for number in range(6):
        converse(chat, f"echo filler {number}")
        chat.get_by_role("link", name="New conversation").click()
    box = chat.get_by_role("textbox", name="Message")
    draft = "My own words\n" * 20
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    box.fill(draft)
    chat.locator("#picker").set_input_files(NOTES)
    chat.get_by_role("button", name="Write a poem about the sea").click()
    for cell, alignment in zip(("Tea", "S", "3.50"), ("left", "center", "right"), strict=True):
        expect(chat.get_by_role("cell", name=cell, exact=True)).to_have_css("text-align", alignment)
    expect(box).to_have_value(draft)
    expect(chat.locator("#attached li")).to_have_count(len(NOTES))

    chat.set_viewport_size({"width": 320, "height": 568})
    chat.get_by_role("button", name="History").click()
    expect(chat.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    expect(chat.locator("#conversations a").first).to_be_in_viewport(ratio=1)


def test_an_early_enter_sends_and_the_heading_and_list_follow_what_is_stored(server, provider, visit):
    provider.script("alone", say("Noted", go_on := threading.Event(), "."))
    chat = visit(server, "/", "teammate")
    converse(chat, "echo the older one")
    held = []
    chat.route("**/chat.js*", lambda route: held.append(route))
    with chat.expect_request("**/chat.js*"):
        chat.goto(server.url, wait_until="commit")
    box = chat.get_by_role("textbox", name="Message")
    box.fill(f"alone with {CARD}")
    box.press("Enter")
    expect(box).to_have_value(f"alone with {CARD}")
    held[0].continue_()
    chat.unroute("**/chat.js*")

    expect(chat.locator(".markdown")).to_have_text("Noted")
    expect(chat.locator("#title")).to_contain_text("alone with [")
    assert CARD not in chat.locator("#title").inner_text() + chat.locator("aside").inner_text() + chat.title()
    go_on.set()
    expect(chat.get_by_role("button", name="Good answer")).to_be_visible()

    links = chat.locator("#conversations a")
    expect(links.nth(1)).to_have_text("echo the older one")
    links.nth(1).click()
    expect(chat.locator("#title")).to_have_text("echo the older one")
    converse(chat, "echo more")
    expect(links.first).to_have_text("echo the older one")


def test_a_conversation_that_is_deleted_elsewhere_does_not_come_back(server, visit):
    chat = visit(server, "/", "teammate")
    box = chat.get_by_role("textbox", name="Message")
    converse(chat, "echo my aardvark")
    box.fill("echo unsent")
    other = chat.context.new_page()
    other.goto(chat.url)
    expect(other.get_by_role("button", name="Send")).to_be_enabled()
    other.get_by_role("button", name="Delete", exact=True).click()
    other.get_by_role("button", name="Delete it").click()
    expect(chat.get_by_role("alert")).to_contain_text("has been deleted")
    expect(chat.locator("body")).not_to_contain_text("aardvark")
    expect(box).to_have_value("echo unsent")

    converse(chat, "echo my badger")
    name = chat.url.partition("?c=")[2]
    server.run("shell", "-c", f"Conversation.objects.filter(name={name!r}).delete()")  # no page is told of this
    type_message(chat, "echo too late")
    expect(chat.get_by_role("alert")).to_contain_text("has been deleted")
    expect(chat.locator("body")).not_to_contain_text("badger")
    expect(box).to_have_value("echo too late")
    box.press("Enter")
    expect(chat.locator("#title")).to_have_text("echo too late")
    assert name not in chat.url
