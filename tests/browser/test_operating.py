"""An operator sees an agent through an outage on the dashboard."""

import re

from playwright.sync_api import expect

from tests.support.hubs import llm
from tests.support.upstream import error, say


def test_an_unhealthy_agent_is_reset_and_reads_healthy_only_once_it_answers(fresh, upstream, visit):
    upstream.script("billing", error(401))
    fresh.env["HUB_LLM_BASE_URL"] = upstream.url
    fresh.start("--init", fresh.write({"agents": [llm("billing")]})).populate({"main": {"admin": True}})
    fresh.post("/api/chat", {"message": "hello", "agent": "billing"})
    page = visit(fresh, "/dashboard/")
    card = page.locator("[data-agent=billing]")
    expect(card.locator(".state")).to_have_text("unhealthy")
    expect(page.locator("#feed td").first).to_have_text(re.compile(r"[A-Z][a-z]{2} \d+, \d\d:\d\d:\d\d"))

    card.get_by_role("button", name="Reset").click()
    expect(card.locator(".state")).to_have_text("unproven")
    expect(card.get_by_role("button", name="Reset")).to_be_hidden()
    assert re.search(r'hub_agent_healthy{gen_ai_agent_name="billing".* 0', fresh.get("/metrics").text)
    assert "billing is unproven: reset by owner" in fresh.run("status").stdout

    upstream.script("billing", say("Back"))
    fresh.chat("hello", agent="billing")
    expect(card.locator(".state")).to_have_text("healthy")
    card.get_by_role("button", name="Force open").click()
    expect(page.locator("#verdict")).to_have_text("Not ready: billing")
    expect(page.locator("#feed .breaker").first).to_contain_text("forced open by owner")
    assert re.search(r'hub_agent_healthy{gen_ai_agent_name="billing".* 1', fresh.get("/metrics").text)
