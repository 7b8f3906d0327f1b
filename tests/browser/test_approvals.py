from playwright.sync_api import expect

from tests.browser.conftest import type_message


def test_a_refund_of_249_goes_through_approval_to_exactly_one_row(fresh, visit, encoder):
    fresh.env["HUB_ENCODER"] = encoder.name
    fresh.start().populate()
    dashboard, first, chat = visit(fresh, "/dashboard/"), visit(fresh, "/approvals/"), visit(fresh, "/", "teammate")
    type_message(chat, "I want my money back on A17")
    expect(chat.locator(".approval").get_by_role("row", name="amount 249")).to_be_visible()
    expect(chat.get_by_role("button", name="Approve")).to_have_count(0)
    expect(dashboard.locator("#waiting")).to_contain_text("issue_refund for teammate")
    expect(first.locator("#pending").get_by_role("row", name="order_id A17")).to_be_visible()
    expect(first.locator("#pending")).to_contain_text("Asked by teammate")
    expect(first.locator("#pending blockquote")).to_have_text("I want my money back on A17")
    assert fresh.query("select amount from starter_refund") == []

    second = visit(fresh, "/approvals/")
    first.get_by_role("button", name="Approve").click()
    second.get_by_role("button", name="Approve").click()
    expect(second.locator("main")).to_contain_text("already approved by owner")
    expect(chat.locator(".approval")).to_contain_text("approved by owner: succeeded")
    expect(chat.locator(".markdown").last).to_contain_text("249.00")
    expect(chat.locator(".message")).to_have_count(1)
    expect(chat.get_by_role("button", name="Retry")).to_have_count(0)
    expect(dashboard.locator("#waiting")).to_be_hidden()
    dashboard.get_by_role("link", name="I want my money back").click()
    dashboard.get_by_role("link", name="How the agent carried on").click()
    expect(dashboard.locator("main")).to_contain_text("Approved by owner")
    assert fresh.query("select amount from starter_refund") == [(249,)]

    for message, reply in [
        ("Turn off the lights in the kitchen.", "kitchen"),
        ("delete A17", "keep-orders"),
        ("What is 17 times 23?", "391"),
        ("Where is B22?", "in transit"),
        ("What is a circuit breaker?", "agents.md"),
    ]:
        type_message(chat, message)
        expect(chat.locator(".reply").last).to_contain_text(reply, ignore_case=True)
