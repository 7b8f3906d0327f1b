"""A confirmation's card in the chat, from the question to each way that it ends."""

from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.hubs import python
from tests.support.ledger import APPROVED, CLERK, Ledger

ASKER = {"name": "asker", "tool": "book", "effect": "confirm"}
STAFF = {"name": "staff", "tool": "book", "effect": "approve"}


def ask_to_book(fresh, visit, ledger, *policies):
    """Return the chat of a teammate whose call waits for their yes."""
    config = {"agents": [python("clerk", **CLERK)], "policies": list(policies)}
    fresh.start("--init", fresh.write(config)).populate()
    chat = visit(fresh, "/", "teammate")
    chat.get_by_role("combobox", name="Agent").select_option("clerk")
    type_message(chat, ledger.message(amount=APPROVED))
    expect(chat.locator(".approval")).to_contain_text("any other message drops it")
    return chat


def test_a_confirmation_that_a_message_drops_reads_not_confirmed(fresh, visit, tmp_path):
    ledger = Ledger(tmp_path)
    chat = ask_to_book(fresh, visit, ledger, ASKER)
    card = chat.locator(".approval")
    type_message(chat, "What else is waiting?")
    expect(chat.locator(".reply").last).to_contain_text("waiting: []")
    expect(card.locator(".state")).to_have_text("not confirmed")
    expect(card.get_by_role("button")).to_have_count(0)

    chat.reload()
    expect(card.locator(".state")).to_have_text("not confirmed")
    expect(card.get_by_role("button")).to_have_count(0)
    assert ledger.booked == {}


def test_a_yes_leads_on_to_the_approvers_buttons(fresh, visit, tmp_path):
    ledger = Ledger(tmp_path)
    chat = ask_to_book(fresh, visit, ledger, ASKER, STAFF)
    card = chat.locator(".approval")
    inbox = visit(fresh, "/approvals/")
    expect(card).to_contain_text("After your yes, it needs approval.")
    expect(card.get_by_role("button")).to_have_text(["No", "Yes, run it"])
    expect(inbox.locator(".approval")).to_have_count(0)

    card.get_by_role("button", name="Yes, run it").click()
    expect(card.get_by_role("button")).to_have_text(["Withdraw"])
    expect(inbox.locator(".approval").get_by_role("button")).to_have_text(["Reject", "Approve"])
    assert ledger.booked == {}

    inbox.get_by_role("button", name="Approve").click()
    expect(card.locator(".state")).to_have_text("approved by owner: succeeded")
    assert ledger.booked == {"A": 1}
