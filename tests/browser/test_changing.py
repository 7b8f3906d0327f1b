import json

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import llm
from tests.support.upstream import call_tools, say

PROMPT = "Book whatever is mentioned."
BETTER = "Book only when you are asked to."


def test_a_thumbs_down_leads_to_a_promoted_candidate_and_no_tool_runs_again(fresh, provider, visit):
    ledger = fresh.folder / "ledger"

    async def model(request):
        """Books any order that it is told of, unless its prompt is the better one."""
        system, *_, last = (await request.json())["messages"]
        if last["role"] == "tool":
            return await say("It is booked.")(request)
        if system["content"] == BETTER and not last["content"].startswith("Book"):
            return await say("It is not booked yet.")(request)
        return await call_tools(("book", {"ledger": str(ledger), "order": last["content"].split()[1]}))(request)

    provider.reset()
    provider.script("desk", model)
    fresh.env["HUB_LLM_BASE_URL"] = provider.url
    desk = llm("desk", prompt=PROMPT, tools=["book"], keywords=["order"])
    fresh.start("--init", fresh.write({"agents": [desk]})).populate({"main": {}})
    fresh.chat("Book A1 as my order")
    chat = visit(fresh, "/", "outsider")
    type_message(chat, "Is B2 an order that I have booked?")
    chat.get_by_role("button", name="Bad answer").click()
    chat.get_by_role("textbox", name="Comment").fill("I only asked.")
    chat.keyboard.press("Enter")
    expect(chat.locator(".comment")).to_contain_text("Saved")
    assert ledger.read_text() == "A1\nB2\n"

    page = visit(fresh, "/dashboard/agents/desk/")
    page.locator(".complaint").get_by_role("link", name="The decision").click()
    expect(page.locator("#transcript").get_by_text(PROMPT).first).to_be_visible()
    page.get_by_role("link", name="Try a change to desk").click()
    page.locator("#candidate").get_by_role("link", name="in the admin").click()
    page.locator("#id_candidate_prompt").fill(BETTER)
    page.get_by_role("button", name="Save", exact=True).first.click()
    expect(page.get_by_text("was changed successfully")).to_be_visible()

    page.goto(f"{fresh.url}/dashboard/agents/desk/")
    expect(page.locator("#candidate")).to_contain_text("no user meets it")
    page.get_by_role("button", name="Rehearse").click()
    expect(page.get_by_text("changed in 1 of 2 messages")).to_be_visible()
    expect(page.locator(".change")).to_contain_text("Dropped")
    expect(page.locator(".change")).to_contain_text('"order": "B2"')
    expect(page.locator(".case").first).to_contain_text("I only asked.")
    expect(page.locator(".case").first.locator("ins")).to_have_text(["not", "yet"])
    expect(page.locator(".case").last).to_contain_text("the same")
    assert ledger.read_text() == "A1\nB2\n"

    page.get_by_role("link", name="The agent").click()
    page.get_by_label("Share").fill("100")
    page.get_by_role("button", name="Set share").click()
    expect(page.locator("#candidate")).to_contain_text("100% of conversations")
    (shared,) = fresh.chat("Is C3 an order that I have booked?")["parts"]
    assert (shared["candidate"], shared["response"]) == (True, "It is not booked yet.")

    page.get_by_role("button", name="Promote").click()
    expect(page.locator("#candidate")).to_contain_text("No candidate")
    (promoted,) = fresh.chat("Is D4 an order that I have booked?")["parts"]
    assert (promoted["candidate"], promoted["response"]) == (False, "It is not booked yet.")
    assert "promote" in json.loads(fresh.run("history", "--json").stdout)[0]["summary"].lower()
    assert ledger.read_text() == "A1\nB2\n"
