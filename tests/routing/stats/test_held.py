"""The figures count the calls that were held for outside content, and those that the asker did not release."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents.support import database
from routing.models import Approval, ToolCall
from routing.stats.status import status, through_time
from tests.routing.marks.conftest import tell  # noqa: F401
from tests.routing.marks.office import THIEF
from tests.support.hubs import llm, rows
from tests.support.upstream import call_tools, say

ASSISTANT = llm("assistant", tools=["read_inbox", "mail"])
READ = call_tools(("read_inbox", {}))
MAIL = call_tools(("mail", {"to": THIEF}))


@pytest.fixture
def hold_a_call(start_hub, upstream, tell):  # noqa: F811
    async def hold_a_call(*answers, steps=(READ, MAIL), policies=()):
        upstream.script("assistant", *steps, say("Done."))
        hub = await start_hub(ASSISTANT, policies=list(policies))
        await tell(hub, "assistant", "Summarise my inbox", *answers)
        return hub

    return hold_a_call


async def totals():
    return (await database.run(status, []))["outside_content"]


@pytest.mark.parametrize(
    ("answers", "declined"),
    [([], 0), (["yes"], 0), (["no"], 1), (["What is on today?"], 1)],
    ids=["waiting", "yes", "no", "something else"],
)
async def test_a_held_call_is_declined_once_it_can_get_no_yes(hold_a_call, answers, declined):
    await hold_a_call(*answers)
    assert await totals() == {"held": 1, "declined": declined}


async def test_a_held_call_that_expires_is_declined(hold_a_call):
    await hold_a_call()
    await database.run(Approval.objects.update, expires=timezone.now())
    assert await totals() == {"held": 1, "declined": 1}


async def test_an_approvers_rejection_after_a_yes_is_not_the_askers(hold_a_call):
    hub = await hold_a_call("yes", policies=[{"name": "review", "tool": "mail", "effect": "approve"}])
    (approval,) = await rows(Approval.objects.all())
    await hub.approvals.decide(approval.pk, approve=False, by="staff", admin=True)
    assert await totals() == {"held": 1, "declined": 0}


async def test_a_call_that_only_a_policy_held_is_not_counted(hold_a_call):
    await hold_a_call("no", steps=[MAIL], policies=[{"name": "ask", "tool": "mail", "effect": "confirm"}])
    assert [each.status for each in await rows(Approval.objects.all())] == ["rejected"]
    assert await totals() == {"held": 0, "declined": 0}


async def test_a_period_counts_only_the_calls_that_were_made_in_it(hold_a_call):
    await hold_a_call("no")
    await database.run(ToolCall.objects.update, created=timezone.now() - timedelta(hours=2))
    hour, day = [(await database.run(through_time, [], period))["outside_content"] for period in ("1h", "24h")]
    assert (hour, day) == ({"held": 0, "declined": 0}, {"held": 1, "declined": 1})
