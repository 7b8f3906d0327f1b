import re
import threading

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support import wait_for
from tests.support.upstream import HANG, delta, error, say, stream


def test_an_answer_streams_in_while_the_dashboard_sees_the_decision(server, provider, visit):
    provider.script("poet", say("The **sea** is wide", go_on := threading.Event(), " and deep."))
    dashboard, chat = visit(server, "/dashboard/"), visit(server, "/", "teammate")
    expect(dashboard.locator("#connection")).to_have_text("Live")

    type_message(chat, "Write a poem about the wide sea")
    expect(chat.locator(".markdown")).to_have_text("The sea is wide")
    expect(chat.locator(".markdown strong")).to_have_text("sea")
    expect(chat.locator(".badge")).to_have_text(re.compile(r"poet\s+\d+%\s+\d+ ms"))
    row = dashboard.locator("#feed tr", has_text="the wide sea")
    expect(row).to_have_count(0)

    go_on.set()
    expect(chat.locator(".markdown")).to_have_text("The sea is wide and deep.")
    expect(row).to_contain_text(re.compile("teammate.*poet.*answered"))

    chat.reload()
    expect(chat.locator(".markdown")).to_have_text("The sea is wide and deep.")
    expect(chat.locator("#conversations [aria-current]")).to_have_text("Write a poem about the wide sea")
    row.get_by_role("link").click()
    expect(dashboard.locator("main")).to_contain_text("Closest to the example")


def test_stop_cancels_the_model_and_the_chat_goes_on(server, provider, visit):
    provider.script("alone", stream(delta("So far"), HANG))
    chat = visit(server, "/")
    type_message(chat, "alone")
    expect(chat.locator(".markdown")).to_have_text("So far")
    chat.get_by_role("button", name="Stop").click()
    expect(chat.locator(".reply")).to_contain_text(re.compile(r"So far\s+Stopped"))
    wait_for(lambda: provider.calls("alone")[0].hung_up)
    type_message(chat, "echo again")
    expect(chat.locator(".markdown").last).to_have_text("echo: echo again")


def test_a_starter_prompt_is_sent_with_a_click(server, visit):
    chat = visit(server, "/")
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    chat.get_by_role("button", name="Add two numbers").click()
    expect(chat.locator(".markdown")).to_have_text("maths speaking")


def test_a_refused_message_stays_in_the_box(server, visit):
    chat = visit(server, "/")
    type_message(chat, "a\x00b")
    expect(chat.get_by_role("alert")).to_contain_text("NUL")
    expect(chat.get_by_role("textbox")).to_have_value("a\x00b")


def test_a_breaker_opens_live(server, provider, visit):
    provider.script("fragile", error(500))
    dashboard, chat = visit(server, "/dashboard/"), visit(server, "/")
    card = dashboard.locator("[data-agent=fragile]")
    expect(card.locator(".state")).to_have_text("healthy")
    type_message(chat, "fragile")
    expect(chat.locator(".reply")).to_contain_text("answered by its stand-in echo")
    expect(card.locator(".state")).to_have_text("open")
    expect(card).to_contain_text(re.compile(r"next probe in \d+ s"))


def test_html_stays_text_on_every_page(server, visit):
    hostile = "parrot <img src=x onerror=alert(1)><script>alert(2)</script>"
    dashboard, chat = visit(server, "/dashboard/"), visit(server, "/")
    type_message(chat, hostile)
    for _ in ("live", "from the history"):
        for selector in (".markdown", ".message", "#conversations [aria-current]"):
            expect(chat.locator(selector)).to_have_text(hostile)
        expect(chat.get_by_role("button", name="Send")).to_be_visible()
        chat.reload()
    expect(dashboard.locator("#feed")).to_contain_text(hostile)
    expect(dashboard.locator("[data-agent=parrot]")).to_contain_text("<img src=x")
