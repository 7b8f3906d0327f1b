from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.token_holder import buyer, held_turn


def test_a_remote_agents_call_shows_in_the_chat_and_the_agent_hears_its_result(fresh, visit, provider):
    config = {"agents": [buyer(provider)], "policies": [{"name": "staff", "tool": "pay", "effect": "approve"}]}
    fresh.start("--init", fresh.write(config)).populate()
    chat = visit(fresh, "/", "teammate")
    chat.get_by_role("combobox", name="Agent").select_option("buyer")
    with held_turn(provider, lambda: type_message(chat, "Order it")) as token:
        assert fresh.post("/api/tools/pay", {"args": {"amount": 250}}, token).status_code == 202

    card = chat.locator(".approval")
    expect(card.get_by_role("row", name="amount 250")).to_be_visible()
    expect(card).to_contain_text("the hub cannot see what it has read")
    card.get_by_role("button", name="Yes, run it").click()
    expect(card.get_by_role("button")).to_have_text(["Withdraw"])
    inbox = visit(fresh, "/approvals/")
    expect(inbox.locator("#pending")).to_contain_text("Asked by teammate")
    inbox.get_by_role("button", name="Approve").click()
    expect(card.locator(".state")).to_have_text("approved by owner: succeeded")
    expect(chat.locator(".markdown").last).to_contain_text('Its result: {"paid": 250')
    assert fresh.query("select agent, caller, status from routing_toolcall") == [("buyer", "teammate", "succeeded")]
