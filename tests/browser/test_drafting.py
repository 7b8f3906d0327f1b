import pytest
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.hubs import llm
from tests.support.writer import by_agent, wrote

MARKUP = "<img src=x onerror=alert(1)> Wo bleibt meine Rechnung?"


@pytest.fixture
def hub(fresh, upstream):
    upstream.script("writer", by_agent(billing=[wrote(MARKUP, "Quiero pagar")], fallback=[wrote("Regnet es?")]))
    fresh.env |= {"HUB_LLM_BASE_URL": upstream.url, "HUB_AGENT_MODEL": "writer"}
    agents = [llm("billing", description="Invoices", examples=["My bill"]), llm("travel", description="Flights")]
    fresh.start("--init", fresh.write({"agents": agents})).populate({"main": {}})
    return fresh


def test_the_button_on_an_agent_drafts_examples_that_are_read_and_then_applied(hub, visit, upstream):
    def intent():
        return hub.post("/api/route", {"message": "Quiero pagar"}).json()["intent"]

    page = visit(hub, "/admin/agents/agentconfig/")
    page.get_by_role("link", name="billing", exact=True).first.click()
    page.get_by_label("Languages").fill("de,es")
    page.get_by_role("button", name="Draft examples with a model").click()
    expect(page).to_have_url(f"{hub.url}/review/replay/")
    draft = page.get_by_role("row").filter(has_text=MARKUP)
    expect(draft).to_contain_text("model-written")
    expect(draft).to_contain_text("owner")
    assert "de, es" in upstream.calls("writer")[0].body["messages"][0]["content"]

    draft.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Draft examples with a model").click()
    expect(page.get_by_role("status")).to_contain_text("in place of the earlier model-written draft by owner")
    expect(draft).to_have_count(1)
    assert intent() != "billing"

    page.get_by_role("button", name="Apply").click()
    wait_for(lambda: intent() == "billing")


def test_discarding_a_colleagues_drafts_asks_first(hub, visit):
    hub.run("examples", "draft", "billing")
    page = visit(hub, "/review/examples/billing/")
    page.get_by_role("textbox").fill("Quiero pagar\nMy own line")
    page.get_by_role("button", name="Replay").click()
    page.get_by_role("button", name="Discard all").click()
    expect(page.locator("main")).to_contain_text("2 drafts by terminal")
    page.get_by_role("link", name="Keep them").click()
    expect(page.locator("main")).to_contain_text("Quiero pagar")
    expect(page.locator("main")).not_to_contain_text("My own line")

    page.get_by_role("button", name="Discard all").click()
    page.get_by_role("button", name="Discard 2 drafts").click()
    expect(page.locator("main")).to_contain_text("There are no drafts")
