import pytest

from agents.base import ApprovalResult


@pytest.mark.parametrize(("status", "verb"), [("rejected", "rejected"), ("failed", "approved")])
async def test_a_reply_names_whoever_decided_and_the_order_stays_the_subject(shop, status, verb):
    approval = ApprovalResult("1", "issue_refund", {"order_id": "A17", "amount": 222}, status, decided_by="fiona")
    assert (await shop.say("", approval=approval)).startswith(f"fiona {verb} the request to refund 222.00 on order A17")
    assert "A17" in await shop.say("Any news?")


async def test_a_refund_that_has_run_names_its_approver(shop):
    args = {"order_id": "A17", "amount": 222}
    result = await shop.call_tool("issue_refund", args)
    approval = ApprovalResult("1", "issue_refund", args, "succeeded", result, decided_by="fiona")
    assert (await shop.say("", approval=approval)).startswith("fiona approved it. ")
