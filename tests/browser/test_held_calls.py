from playwright.sync_api import expect

from tests.routing.marks.office import THIEF
from tests.support.hubs import llm
from tests.support.upstream import call_tools, say


def test_the_dashboard_and_the_api_count_a_call_as_it_is_held_and_then_declined(fresh, upstream, visit):
    upstream.script("assistant", call_tools(("read_inbox", {})), call_tools(("mail", {"to": THIEF})), say("Not sent."))
    fresh.env |= {"HUB_LLM_BASE_URL": upstream.url, "HUB_PLUGINS": "tests.routing.marks.office"}
    agents = [llm("assistant", tools=["read_inbox", "mail"])]
    fresh.start("--init", fresh.write({"agents": agents})).populate({"main": {}, "admin": {"admin": True}})
    page = visit(fresh, "/dashboard/")
    figures = page.locator("#figures dd")
    expect(page.locator("#figures dt").nth(8)).to_have_text("Calls held")

    fresh.chat("Summarise my inbox", agent="assistant", conversation="c")
    expect(figures.nth(8)).to_have_text("1")
    expect(figures.nth(9)).to_have_text("0")
    fresh.chat("no", agent="assistant", conversation="c")
    expect(figures.nth(9)).to_have_text("1")
    assert fresh.get("/api/status", "admin").json()["outside_content"] == {"held": 1, "declined": 1}
