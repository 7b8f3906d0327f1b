import json
import re
import threading

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support import wait_for
from tests.support.hubs import llm
from tests.support.process import PASSWORD
from tests.support.upstream import HANG, delta, say, stream

MANY_CONVERSATIONS = """
from datetime import timedelta
from django.contrib.auth.models import User
from django.utils import timezone
from routing.access.allowances import login_caller
from routing.models import Conversation
now = timezone.now()
caller = login_caller(User.objects.get(username="auditor"))
Conversation.objects.bulk_create(
    Conversation(Conversation.pk_for(caller, f"c{n}"), caller.id, f"c{n}", f"Überweisung {n}", now - timedelta(n))
    for n in range(1, 221)
)
User.objects.create_user("a.very.long.name.from.the.identity.provider@subsidiary.example.com", password=%r)
"""


def sign_in(page, username):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def test_a_reply_goes_on_through_a_reload_and_another_conversation(server, provider, visit):
    provider.script("alone", say("One", second := threading.Event(), " two", third := threading.Event(), " three"))
    chat = visit(server, "/")
    chat.get_by_role("textbox", name="Message").fill("alone")
    chat.get_by_role("button", name="Send").dblclick()
    expect(chat.locator(".markdown")).to_have_text("One")
    chat.reload()
    second.set()
    expect(chat.locator(".markdown")).to_have_text("One two")
    address = chat.url
    chat.get_by_role("link", name="New conversation").click()
    expect(chat.locator("#welcome")).to_be_visible()
    third.set()
    chat.goto(address)
    expect(chat.locator(".markdown")).to_have_text("One two three")
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    expect(chat.locator(".exchange")).to_have_count(1)


def test_stop_still_cancels_after_a_reload(server, provider, visit):
    provider.script("alone", stream(delta("So far"), HANG))
    chat = visit(server, "/")
    type_message(chat, "alone")
    expect(chat.locator(".markdown")).to_have_text("So far")
    chat.reload()
    chat.get_by_role("button", name="Stop").click()
    expect(chat.locator(".reply")).to_contain_text(re.compile(r"So far\s+Stopped"))
    wait_for(lambda: provider.calls("alone")[0].hung_up)


def test_a_message_outlives_a_crash_in_mid_reply(fresh, provider, visit):
    provider.script("crashing", stream(delta("So far"), HANG))
    fresh.env["HUB_LLM_BASE_URL"] = provider.url
    fresh.start("--init", fresh.write({"agents": [llm("crashing", keywords=["letter"])]})).populate()
    chat = visit(fresh, "/")
    type_message(chat, "A long letter")
    expect(chat.locator(".markdown")).to_have_text("So far")
    fresh.process.kill()
    fresh.process.wait()
    fresh.query("update routing_turnticket set lease = '2020-01-01'")
    fresh.start()
    expect(chat.locator(".exchange")).to_contain_text(re.compile("A long letter.*stopped before it had", re.DOTALL))
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()


def test_an_approvals_result_shows_during_a_long_reply_and_leaves_the_focus_alone(server, provider, visit):
    provider.script("alone", say("line\n\n" * 80, go_on := threading.Event(), "The end"))
    chat = visit(server, "/", "teammate")
    chat.get_by_role("combobox").select_option("caller")
    type_message(chat, json.dumps(["pay", {"amount": 777}]))
    approval = chat.locator(".approval").get_attribute("data-approval")
    chat.get_by_role("combobox").select_option("alone")
    type_message(chat, "A long one")
    expect(chat.locator(".markdown").last).to_contain_text("line")
    thumb = chat.get_by_role("button", name="Good answer")
    # In one step, since the page may put the stored exchange in place of this one at any moment.
    chat.evaluate("document.querySelector('[data-good=true]').focus({ preventScroll: true })")
    expect(thumb).to_be_focused()
    server.post(f"/api/approvals/{approval}/approve", key="admin").raise_for_status()
    expect(chat.locator(".approval .state")).to_contain_text("approved")
    go_on.set()
    expect(chat.get_by_text("The end")).to_be_attached()
    expect(chat.get_by_text("succeeded for teammate")).to_be_in_viewport()
    expect(thumb.first).to_be_focused()


def test_a_draft_is_not_shown_to_the_next_person(server, visit):
    chat = visit(server, "/", "teammate")
    box = chat.get_by_role("textbox", name="Message")
    box.fill("my salary")
    assert chat.reload().headers["cache-control"] == "no-store"
    expect(box).to_have_value("my salary")
    chat.context.clear_cookies()
    chat.reload()
    sign_in(chat, "outsider")
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    expect(box).to_have_value("")
    box.fill("mine")
    chat.get_by_role("button", name="Sign out").click()
    expect(chat.get_by_label("Username")).to_be_visible()
    assert chat.evaluate("sessionStorage.length") == 0


def test_signing_in_from_two_tabs_works_in_both(server, visit):
    first = visit(server, "/login/", None)
    second = first.context.new_page()
    second.goto(f"{server.url}/login/")
    for tab in (first, second):
        sign_in(tab, "teammate")
        expect(tab.locator("#welcome")).to_be_visible()


def test_every_conversation_can_be_reached_and_the_page_fits_a_phone(server, visit):
    server.run("shell", "-c", MANY_CONVERSATIONS % PASSWORD)
    chat = visit(server, "/", "auditor")
    type_message(chat, "echo the quarterly forecast")
    expect(chat.get_by_role("button", name="Good answer")).to_be_visible()
    links = chat.locator("#conversations a")
    for _ in range(4):
        count = links.count()
        chat.get_by_role("button", name="Show more").click()
        expect(links).not_to_have_count(count)
    expect(links.last).to_have_text("Überweisung 220")
    expect(chat.locator("#conversations time").last).to_have_text(re.compile(r"[A-Z][a-z]+ \d"))
    chat.get_by_role("searchbox").fill("217 überweisung")
    expect(links).to_have_text(["Überweisung 217"])
    chat.get_by_role("searchbox").fill("FORECAST quarter")
    expect(links).to_have_text(["echo the quarterly forecast"])

    phone = visit(server, "/", "a.very.long.name.from.the.identity.provider@subsidiary.example.com")
    phone.set_viewport_size({"width": 320, "height": 420})
    phone.reload()
    expect(phone.get_by_role("button", name="Send")).to_be_enabled()
    expect(phone.get_by_role("heading", name="What do you need?")).to_be_in_viewport(ratio=1)
    expect(phone.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)


def test_the_sidebars_address_opened_as_a_page_leads_to_the_chat(server, visit):
    expect(visit(server, "/conversations/").get_by_role("searchbox")).to_be_visible()
