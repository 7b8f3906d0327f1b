from playwright.sync_api import expect

from tests.browser.conftest import type_message


def test_each_part_of_a_split_message_shows_its_words_as_text(server, visit):
    chat = visit(server, "/", "teammate")
    type_message(chat, "echo <b>these</b> few words and then add two numbers")
    shares = ["echo <b>these</b> few words", "add two numbers"]
    expect(chat.locator(".asked q")).to_have_text(shares)
    expect(chat.get_by_role("button", name="Good answer")).to_be_visible()

    chat.reload()
    type_message(chat, "echo only this")
    expect(chat.locator(".markdown").last).to_have_text("echo: echo only this")
    expect(chat.locator(".asked q")).to_have_text(shares)
