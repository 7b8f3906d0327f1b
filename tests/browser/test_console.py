import json
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support import missing
from tests.support.hubs import python
from tests.support.upstream import HANG, delta, error, say, stream

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_an_agent_added_in_the_admin_is_tested_reached_from_chat_and_disabled(server, provider, visit):
    provider.script("fresh-model", error(401), say("Fresh from the admin"))
    page = visit(server, "/admin/agents/agentconfig/add/")
    page.get_by_label("Name:").fill(HOSTILE)
    page.get_by_label("Kind:").select_option("http")
    expect(page.get_by_label("Model:")).to_be_hidden()
    page.get_by_label("Kind:").select_option("llm")
    page.get_by_label("Model:").fill("fresh-model")
    page.get_by_label("Keywords:").fill("kumquat")
    test = page.get_by_role("button", name="Save and test")
    test.click()
    expect(page.locator(".errorlist")).to_contain_text("no spaces")
    page.get_by_label("Name:").fill("fruit")
    test.click()
    expect(page.locator(".messagelist")).to_contain_text("not working: HTTP 401")
    test.click()
    expect(page.locator(".messagelist")).to_contain_text("fruit is working")
    history = page.url.replace("change", "history")

    chat = visit(server, "/")
    type_message(chat, "a kumquat please")
    expect(chat.locator(".markdown")).to_have_text("Fresh from the admin")

    card = visit(server, "/dashboard/").locator("[data-agent=fruit]")
    for button, state in [("Force open", "forced open"), ("Reset", "healthy"), ("Disable", "disabled")]:
        card.get_by_role("button", name=button).click()
        expect(card.locator(".state")).to_have_text(state)
    page.goto(history)
    expect(page.locator("#change-history")).to_contain_text("Disabled.")


def test_the_feed_pauses_filters_and_catches_up_after_a_restart_with_no_gap_or_repeat(fresh, visit):
    fresh.start("--init", fresh.write({"agents": [python("echo", keywords=["echo"])]})).populate({"main": {}})
    page = visit(fresh, "/dashboard/")
    messages = page.locator("#feed .wide")
    fresh.chat("echo one")
    expect(messages).to_have_text(["echo one"])
    fresh.stop()
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    fresh.run("ask", "echo two")
    fresh.start()
    expect(page.locator("#connection")).to_have_text("Live")
    expect(messages).to_have_text(["echo two", "echo one"])

    page.get_by_role("button", name="Pause").click()
    fresh.chat("three")
    expect(page.locator("#figures dd").first).to_have_text("3")
    expect(messages).to_have_count(2)
    page.get_by_role("button", name="Resume").click()
    expect(messages).to_have_text(["three", "echo two", "echo one"])
    page.get_by_label("Filter by outcome").select_option("unmatched")
    expect(messages).to_have_text(["three"])


def test_a_reload_in_mid_reply_loses_nothing_and_the_conversation_can_be_managed(server, provider, visit):
    provider.script("alone", stream(delta("So far"), HANG), say("```\ncode\n```"))
    chat = visit(server, "/", "outsider")
    chat.context.grant_permissions(["clipboard-read", "clipboard-write"])
    chat.get_by_label("Agent").select_option("alone")
    type_message(chat, "picked by hand, then alone")
    expect(chat.locator(".markdown")).to_have_text("So far")
    chat.get_by_role("textbox", name="Message").fill("half typed")
    chat.reload()
    expect(chat.locator(".markdown")).to_have_text("So far")
    chat.get_by_role("button", name="Stop").click()
    expect(chat.locator(".reply")).to_contain_text(re.compile(r"So far\s+Stopped"))
    expect(chat.get_by_role("textbox", name="Message")).to_have_value("half typed")

    chat.get_by_role("button", name="Retry").click()
    chat.locator(".copy-code").click()
    assert chat.evaluate("navigator.clipboard.readText()") == "code\n"
    chat.get_by_role("button", name="Rename").click()
    chat.get_by_label("Title").fill(HOSTILE)
    chat.keyboard.press("Enter")
    expect(chat.locator("#conversations [aria-current]")).to_have_text(HOSTILE)
    chat.get_by_role("button", name="Delete", exact=True).click()
    chat.get_by_role("button", name="Delete it").click()
    expect(chat.locator("#conversations")).not_to_contain_text(HOSTILE)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_shows_hostile_text_as_text_fits_a_phone_and_passes_axe(server, provider, visit, theme):
    axe = Path(os.environ.get("AXE_JS") or missing("AXE_JS, the path of axe-core's axe.min.js")).read_text()
    provider.script("shaky", error(500, HOSTILE))
    rerouted = server.chat(f"shaky {HOSTILE}")["decision"]
    found = server.chat(json.dumps(["find", {"query": HOSTILE}]), agent="caller")["decision"]
    page = visit(server, "/")
    page.emulate_media(color_scheme=theme)
    page.get_by_label("Agent").select_option("caller")
    type_message(page, json.dumps(["pay", {"amount": 500, "to": HOSTILE}]))
    expect(page.locator(".thumbs")).to_be_visible()

    with_text = [page.url.removeprefix(server.url), "/dashboard/", "/decisions/", "/approvals/"]
    with_text += [f"/decisions/{each}/" for each in (rerouted, found)]
    for path in [
        *with_text,
        "/",
        "/review/",
        "/spend/",
        "/dashboard/agents/shaky/",
        "/admin/",
        "/admin/agents/agentconfig/",
        "/admin/agents/agentconfig/add/",
    ]:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(server.url + path)
        if path in with_text:
            expect(page.locator("main")).to_contain_text("<script>alert(2)")
        page.evaluate(axe)
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
        assert [
            (path, v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
        ] == []
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_an_agent_that_crashes_once_leads_from_its_card_to_the_line(server, visit):
    crashing = {"name": "once", "kind": "python", "target": "crashes", "routed": False}
    server.post("/api/agents", crashing, "admin").raise_for_status()
    page = visit(server, "/dashboard/")
    server.post("/api/chat", {"message": "hello", "agent": "once"})
    page.locator('[data-agent="once"]').get_by_role("link", name="Its last call failed").click()
    server.request("DELETE", "/api/agents/once", key="admin").raise_for_status()
    expect(page.locator(".notice.bad")).to_contain_text("RuntimeError: internal detail (in crashes, plugin.py line")


def test_a_thumbs_down_with_a_comment_leads_from_the_card_to_the_complaint(fresh, visit):
    fresh.start("--init", fresh.write({"agents": [python("echo", keywords=["echo"])]})).populate({"main": {}})
    for _ in range(2):
        fresh.post(f"/api/decisions/{fresh.chat('echo')['decision']}/feedback", {"good": False})
    chat = visit(fresh, "/", "outsider")
    type_message(chat, "echo this")
    chat.get_by_role("button", name="Bad answer").click()
    chat.get_by_role("textbox", name="Comment").fill(HOSTILE)
    chat.keyboard.press("Enter")
    expect(chat.locator(".comment")).to_contain_text("Saved")
    chat.reload()
    expect(chat.get_by_role("textbox", name="Comment")).to_have_value(HOSTILE)

    page = visit(fresh, "/dashboard/")
    card = page.locator("[data-agent=echo]")
    expect(page.locator("#verdict")).to_have_text("Mostly thumbs-down: echo")
    card.get_by_role("button", name="Disable").dblclick(delay=300)
    expect(card.locator(".state")).to_have_text("disabled")
    summaries = [each["summary"] for each in json.loads(fresh.run("history", "--json").stdout)]
    assert summaries.count("update agents: echo (disabled)") == 1

    fresh.stop()
    page.get_by_label("24h").check()
    expect(page.locator("#figures dd").first).to_be_hidden()
    card.get_by_role("button", name="Enable").click()
    expect(card.get_by_role("alert")).to_be_in_viewport()
    fresh.start()
    expect(page.locator("#figures dd").first).to_be_visible()
    card.get_by_role("link", name="echo").click()
    expect(page.locator(".complaint").first).to_contain_text(HOSTILE)
