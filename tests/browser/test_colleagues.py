import threading

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import llm
from tests.support.upstream import call_tools, say, whole


def test_the_starter_shows_a_hand_over_and_a_consultation(fresh, provider, visit):
    provider.reset()
    provider.script(
        "starter",
        call_tools(("hand_over", {"agent": "writer"})),
        say("Up twelve per cent, ", go_on := threading.Event(), "is how it went."),
        call_tools(("consult", {"agent": "research", "question": "How many live in <b>Portugal</b>?"})),
        say("About 10 million."),
        say("That is 0.4%."),
    )
    fresh.env |= {"HUB_LLM_BASE_URL": provider.url, "HUB_AGENT_MODEL": "starter", "HUB_ROUTER_MODEL": "none"}
    fresh.start().populate({"admin": {"admin": True}})
    chat = visit(fresh, "/")
    chat.get_by_role("button", name="analyst hands over to writer").click()
    expect(chat.locator(".markdown").last).to_have_text("Up twelve per cent,")
    expect(chat.locator(".badge").last).to_have_text("analyst handed this over to writer")
    go_on.set()
    expect(chat.locator(".thumbs")).to_be_visible()
    chat.reload()
    expect(chat.locator(".badge").last).to_have_text("analyst handed this over to writer")
    expect(chat.get_by_text("not stored")).to_have_count(0)
    chat.get_by_role("link", name="Why?").click()
    expect(chat.locator("h1")).to_have_text("analyst ⇒ writer")
    expect(chat.get_by_label("This should have gone to")).to_have_value("writer")

    chat.goto(fresh.url)
    chat.get_by_role("button", name="analyst consults research").click()
    expect(chat.locator(".thumbs")).to_be_visible()
    chat.get_by_text("Question to research").click()
    expect(chat.locator(".call pre")).to_have_text("How many live in <b>Portugal</b>?")
    chat.get_by_role("link", name="Why?").click()
    expect(chat.locator("h1")).to_have_text("analyst (consulted research)")

    chat.goto(f"{fresh.url}/review/")
    expect(chat.locator(".item").first).to_contain_text("handed over to writer")
    chat.keyboard.press("Enter")
    expect(chat.locator(".item [aria-pressed=true]")).to_have_attribute("value", "writer")

    chat.goto(f"{fresh.url}/dashboard/")
    expect(chat.locator("[data-agent=analyst]")).to_contain_text("Hand-overs: 1 made, 0 received")
    chat.locator("[data-agent=analyst] .name").click()
    chat.get_by_role("link", name="Those it made").click()
    expect(chat.locator("table")).to_contain_text("analyst ⇒ writer")
    for agent in ("analyst", "writer"):
        listed = fresh.get(f"/api/decisions?agent={agent}", key="admin").json()["items"]
        assert [decision["agent"] for decision in listed] == [agent]


def test_a_question_to_a_remote_agent_is_confirmed_on_a_card(fresh, provider, visit):
    provider.reset()
    consult = call_tools(("consult", {"agent": "legal", "question": "May we?"}))
    provider.script("helpdesk", consult, consult, say("You may, they say."))
    provider.script("legal", whole({"response": "Ask me again."}), whole({"response": "You may."}))
    legal = {"name": "legal", "kind": "http", "url": f"{provider.root}/legal", "side_effects": False}
    fresh.env |= {"HUB_LLM_BASE_URL": provider.url, "HUB_ROUTER_MODEL": "none"}
    fresh.start("--init", fresh.write({"agents": [llm("helpdesk", consults=["legal"], keywords=["copy"]), legal]}))
    fresh.populate()
    chat = visit(fresh, "/")
    type_message(chat, "Can I copy it?")
    expect(chat.locator(".approval")).to_contain_text("helpdesk asks to put a question to legal")
    chat.get_by_role("button", name="Yes, ask it").click()
    expect(chat.locator(".markdown").last).to_have_text("You may, they say.")
