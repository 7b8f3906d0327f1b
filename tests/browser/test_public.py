from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import python


def test_visitors_have_their_own_conversations_and_share_their_addresss_limit(fresh, visit):
    fresh.env |= {"HUB_PUBLIC_CHAT": "true", "HUB_PUBLIC_RATE_LIMIT": "2/minute"}
    config = {"agents": [python("echo", keywords=["echo"])], "groups": [{"name": "visitors", "agents": ["echo"]}]}
    fresh.start("--init", fresh.write(config))
    first, second = visit(fresh, "/", None), visit(fresh, "/", None)
    for page, text in ((first, "echo one"), (second, "echo two")):
        type_message(page, text)
        expect(page.locator(".thumbs")).to_be_visible()
        page.reload()
        expect(page.locator("#conversations a")).to_have_text([text])
    type_message(second, "echo three")
    expect(second.get_by_role("alert")).to_contain_text("You can send again in")
    expect(second.get_by_role("button", name="Send")).to_be_disabled()
    second.goto(f"{fresh.url}/dashboard/")
    expect(second.get_by_role("heading")).to_have_text("Sign in")


def test_a_public_chat_with_no_visitors_group_tells_visitors_and_the_operator(fresh, visit):
    fresh.env |= {"HUB_PUBLIC_CHAT": "true"}
    fresh.start("--init", fresh.write({"agents": [python("echo", keywords=["echo"])]}))
    page = visit(fresh, "/", None)
    expect(page.locator("#welcome")).to_contain_text("Ask an admin")
    expect(page.locator("#agent option")).to_have_text(["Auto"])
    assert "Give a group named visitors an allowance" in fresh.log


def test_the_api_docs_load_from_the_hub_alone(server, visit):
    expect(visit(server, "/api/docs", None).locator(".swagger-ui").first).to_contain_text("/api/chat")
