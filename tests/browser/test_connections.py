"""Two people connect their own accounts to an MCP server, and each sees only their own tickets."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import python
from tests.support.oauth_mcp import TICKETS, TicketServer

PEOPLE = {"teammate": "ann", "outsider": "bob"}


@pytest.fixture
def tickets():
    server = TicketServer()
    yield server
    server.stop()


def ask_for_tickets(page):
    page.get_by_role("combobox", name="Agent").select_option("caller")
    type_message(page, json.dumps(["tickets.mine", {}]))
    return page.locator(".reply").last


def test_two_people_each_see_their_own_data_across_a_restart_and_a_refresh(fresh, visit, tickets):
    server = {"name": "tickets", "url": tickets.url, "auth": "oauth"}
    config = {"agents": [python("caller", tools=["tickets.*"])], "mcp_servers": [server]}
    fresh.start("--init", fresh.write(config)).populate()
    pages = {}
    for username, account in PEOPLE.items():
        chat = visit(fresh, "/", username)
        with chat.context.expect_page() as opened:
            ask_for_tickets(chat).get_by_role("link", name="Connect your account at tickets").click()
        pages[account] = page = opened.value
        page.get_by_role("link", name="Connect", exact=True).click()
        page.get_by_label("Account").fill(account)
        page.get_by_role("button", name="Allow").click()
        page.get_by_role("button", name="Go on").click()
        expect(page.locator(".reply").last).to_contain_text(TICKETS[account])
        chat.close()

    log = fresh.log
    fresh.stop()
    tickets.expire_access_tokens()
    fresh.start()
    for account, page in pages.items():
        page.goto(fresh.url)
        expect(ask_for_tickets(page).locator(".markdown")).to_have_text(json.dumps(TICKETS[account]))
    assert tickets.provider.refreshed == ["ann", "bob"]

    ann, bob = pages.values()
    ann.get_by_role("link", name="Connections").click()
    ann.get_by_role("button", name="Disconnect").click()
    expect(ann.get_by_role("region", name="tickets")).to_contain_text("not connected")
    assert {token.subject for token in tickets.provider.refresh.values()} == {"bob"}
    ann.goto(fresh.url)
    expect(ask_for_tickets(ann)).to_contain_text("Connect your account at tickets")
    bob.goto(fresh.url)
    expect(ask_for_tickets(bob)).to_contain_text(TICKETS["bob"])

    kept = log + fresh.log + fresh.run("dumpdata").stdout
    assert not [token for token in tickets.provider.issued if token in kept]
