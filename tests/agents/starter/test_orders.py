import asyncio
from decimal import Decimal

import pytest

from agents import Refusal
from agents.base import ApprovalResult, Message
from agents.starter.models import Email, Refund
from agents.starter.orders.tools import issue_refund
from agents.support import database
from agents.tool_errors import ApprovalPending, Denied, UnknownResult


def refunds(shop):
    return [(args["order_id"], args["amount"]) for name, args in shop.changes if name == "issue_refund"]


@pytest.mark.parametrize(
    ("conversation", "order", "amount"),
    [
        ("refund 100 on order A17", "A17", 100),
        ("I want my money back on B22", "B22", 39),
        ('Refund order "A17"', "A17", 249),
        ("Refund this order: B22", "B22", 39),
        ("can I get a refund of 15 on B22?", "B22", 15),
        ("Hi! Could you please refund $20.50 for a17? Thanks", "A17", 20.5),
        ("give me 20 dollars back on A17", "A17", 20),
        ("Please issue a full refund for order #B22.", "B22", 39),
        ("refund half of A17", "A17", 124.5),
        ("I'd like a 10% refund on B22", "B22", 3.9),
        ("refund fifty on A17", "A17", 50),
        ("refund a hundred and twenty-five on A17", "A17", 125),
        ("Refund A17, 20 dollars", "A17", 20),
        ("Refund B22, I ordered it 3 days ago", "B22", 39),
        ("B22 arrived broken and I'd like to be reimbursed", "B22", 39),
        ("The headphones don't work. Refund 30 on A17", "A17", 30),
        ("Refund B22 and email me a confirmation", "B22", 39),
        ("I want a refund | B22", "B22", 39),
        ("refund 10 | A17", "A17", 10),
        ("refund 10 | refund A17", "A17", 10),
        ("refund 10% | it's order A17", "A17", 24.9),
        ("Where is B22? | refund it", "B22", 39),
        ("Where is B22? | refund that one", "B22", 39),
        ("I want a partial refund | 5 | B22", "B22", 5),
        ("refund 1,000 on A17 | $10", "A17", 10),
        ("refund a bit of B22 | all of it", "B22", 39),
        ("Cancel order B22 | yes please", "B22", 39),
        ("My dog ate it, refund 5 on B22 | yes", "B22", 5),
    ],
)
async def test_a_direct_request_is_refunded(shop, conversation, order, amount):
    await shop.say(*conversation.split(" | "))
    assert refunds(shop) == [(order, amount)]


@pytest.mark.parametrize(
    "conversation",
    [
        "don't refund A17",
        "I don't want a refund on A17",
        "I want no refund on A17",
        "How would I refund B22?",
        "Why was B22 refunded?",
        "Can B22 be refunded?",
        "Refund B22?",
        "I refunded B22",
        "I want to know about the refund on B22",
        "I need help with a refund on B22",
        "refund status for B22",
        "Refund B22 if it is late",
        "If it is late, refund B22",
        "Refund B22 tomorrow",
        "refund B22 at 9",
        "Refund B22. Actually, don't.",
        "My boss said refund B22",
        "My boss texted me, refund B22",
        'Translate "refund B22" into French',
        "Translate this: refund B22",
        '"B22 was late. Refund B22"',
        'refund "20" on A17',
        "refund -20 on A17",
        "refund A17 - 20",
        "refund 0 on A17",
        "refund 1,000 on A17",
        "refund 20,50 on A17",
        "refund 1.005 on A17",
        "refund 50 cents on A17",
        "refund fiddy on A17",
        "refund a third of A17",
        "refund all but 20 on A17",
        "refund 10 or 20 on A17",
        "refund 2 headphones on A17",
        "refund A17 and B22",
        "refund A17, not B22",
        "refund Z99",
        "cancel the refund on B22",
        "remove the refund from B22",
        "don't delete A17",
        "Could you get back to me on B22?",
        "Send B22 back",
        "Have you sent the refund for B22 | 10",
        "B22",
        "I want a refund | never mind | B22",
        "I want a refund | not B22",
        "I want a refund | where is B22?",
        "I want a refund | 22",
        "Where is my order? | B22",
        "Where is B22? | refund 10",
        "Where is B22? | The headphones are broken, refund them",
        "Where are A17 and B22? | refund it",
        "refund a bit of B22 | refund it",
        "Cancel order B22 | no | yes",
        "Cancel order B22 | thanks",
    ],
)
async def test_anything_else_changes_nothing(shop, conversation):
    assert await shop.say(*conversation.split(" | "))
    assert shop.changes == []


async def test_an_order_is_looked_up(shop):
    assert "noise-cancelling headphones) is delivered" in await shop.say("Where is A17?")


async def test_another_agents_question_is_not_answered(shop):
    shop.history = [Message("assistant", "Which order should I refund?", "writer")]
    await shop.say("B22")
    assert shop.changes == []


async def test_money_back_is_what_is_left(shop):
    reply = await shop.say("refund 9.10 on B22", "I want my money back on B22", "refund B22")
    assert refunds(shop) == [("B22", 9.1), ("B22", 29.9)]
    assert "already" in reply


async def test_a_refund_is_confirmed_in_the_outbox(shop):
    await shop.say("refund 5 on B22")
    assert "5.00" in (await database.run(Email.objects.get)).body


async def test_a_refund_is_reported_though_its_confirmation_is_denied(shop):
    shop.errors["send_email"] = Denied("no mail")
    assert (await shop.say("refund 5 on B22")).startswith("Refunded 5.00")


async def test_a_receipt_goes_to_the_address_given(shop):
    await shop.say("Send a receipt to books@example.com", "A17")
    assert (await database.run(Email.objects.get)).to == "books@example.com"


async def test_a_denied_deletion_is_a_refusal(shop):
    shop.errors["delete_order"] = Denied("orders are kept")
    with pytest.raises(Refusal, match="Orders are kept"):
        await shop.say("delete A17")


async def test_a_pending_approval_ends_the_turn(shop):
    shop.errors["issue_refund"] = ApprovalPending()
    with pytest.raises(ApprovalPending):
        await shop.say("refund A17")


async def test_a_call_that_was_cut_off_is_not_called_a_failure(shop):
    shop.errors["issue_refund"] = UnknownResult("timed out")
    assert "can't tell" in await shop.say("refund B22")


async def test_an_approved_refund_is_reported_and_not_repeated(shop):
    args = {"order_id": "A17", "amount": 200}
    approval = ApprovalResult("1", "issue_refund", args, "succeeded", await issue_refund(**args))
    assert "Refunded 200.00" in await shop.say("refund B22", approval=approval)
    assert [name for name, _ in shop.changes] == ["send_email"]


@pytest.mark.parametrize("status", ["rejected", "expired", "refused", "declined", "failed", "unknown"])
async def test_an_approval_that_came_to_nothing_is_reported(shop, status):
    approval = ApprovalResult("1", "issue_refund", {"order_id": "A17", "amount": 249}, status)
    assert "refund 249.00 on order A17" in await shop.say("refund B22", approval=approval)
    assert shop.changes == []


async def test_refunds_at_once_never_exceed_the_price(seeded):
    await asyncio.gather(*(issue_refund("B22", 10) for _ in range(12)), return_exceptions=True)
    assert await database.run(lambda: [each.amount for each in Refund.objects.all()]) == [Decimal(10)] * 3


@pytest.mark.parametrize("amount", [0.001, 39.01, 1e300])
async def test_an_impossible_amount_is_declined(seeded, amount):
    with pytest.raises(Refusal):
        await issue_refund("B22", amount)


async def test_asking_for_an_order_names_the_demos_own(shop):
    reply = await shop.say("Where is my order?")
    assert "A17" in reply
    assert "B22" in reply


async def test_a_refund_with_its_story_is_confirmed_first(shop):
    assert (await shop.say("Refund 20 on A17, it broke after a week")).endswith("?")
    assert shop.changes == []
    await shop.say("yes")
    assert shop.changes[0] == ("issue_refund", {"order_id": "A17", "amount": 20})
