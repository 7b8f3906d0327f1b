from playwright.sync_api import expect

MISSPELT = 'args.amount > 100 && agent == "order"'


def test_a_stored_rule_that_cannot_work_is_flagged_and_mended(fresh, visit):
    fresh.start().populate({"shop": {"tools": ["issue_refund"]}, "admin": {"admin": True}})
    fresh.query("""update routing_policy set "when" = ? where name = 'large-refunds'""", MISSPELT)
    for amount in (5, 150):
        fresh.post("/api/tools/issue_refund", {"args": {"order_id": "A17", "amount": amount}}, "shop")

    page = visit(fresh, "/dashboard/")
    expect(page.get_by_text("cannot work")).to_be_visible()
    page.get_by_role("link", name="Edit policies").click()
    page.get_by_role("link", name="large-refunds").click()
    expect(page.locator("#findings")).to_contain_text("no agent named")
    page.get_by_label("When").fill("args.amount > 100")
    page.get_by_role("button", name="Try it on recent calls").click()
    expect(page.locator("#preview")).to_contain_text("matches 1 of 2")
    page.get_by_role("button", name="Save", exact=True).click()
    page.goto(f"{fresh.url}/dashboard/")
    expect(page.get_by_text("cannot work")).to_have_count(0)
