import pytest

from agents.base import Message
from agents.support import database
from routing.models import Charge
from tests.routing.marks import office
from tests.support.hubs import SERVICE, access, ask, attempts, configure, llm, rows
from tests.support.upstream import DROP, call_tools, delta, error, stream


def helpdesk(share, **fields):
    return llm("helpdesk", candidate={"share": share, "model": "newer"}, **fields)


async def who_gets_it(hub, conversations):
    replies = {name: await ask(hub, agent="helpdesk", conversation=name) for name in conversations}
    assert all(each.for_caller()["parts"][0]["candidate"] == ("newer" in each.response) for each in replies.values())
    return {name for name, reply in replies.items() if "newer" in reply.response}


async def test_its_share_of_conversations_gets_it_and_keeps_it_on_any_worker(start_hub, upstream):
    conversations = list(map(str, range(40)))
    assert await who_gets_it(await start_hub(helpdesk(0)), conversations[:10]) == set()
    drawn = await who_gets_it(await start_hub(helpdesk(0.3)), conversations)
    assert 4 <= len(drawn) <= 20
    assert await who_gets_it(await start_hub(), conversations) == drawn
    await configure(helpdesk(0.6))
    assert await who_gets_it(await start_hub(), drawn) == drawn


async def test_a_client_that_trims_its_own_history_keeps_it(start_hub, upstream):
    hub = await start_hub(helpdesk(0.5))
    history, answers = [], set()
    for turn in range(14):
        reply = await ask(hub, f"Message {turn}", agent="helpdesk", history=history[-2:])
        history += [Message("user", f"Message {turn}"), Message("assistant", reply.response)]
        answers.add(reply.response)
    assert len(answers) == 1


@pytest.mark.parametrize("failure", [error(500), error(401), error(403, "flagged by moderation")])
async def test_one_that_fails_falls_back_and_never_opens_the_breaker(start_hub, upstream, failure):
    upstream.script("newer", failure)
    hub = await start_hub(helpdesk(1, breaker={"failures": 1}))
    replies = [await ask(hub, agent="helpdesk", by=access(pk)) for pk in (1, 2)]
    assert {(each.response, each.outcome, len(attempts(each))) for each in replies} == {
        ("helpdesk speaking", "answered", 2)
    }
    assert (replies[0].for_caller()["parts"][0]["candidate"], hub.services.breakers.state("helpdesk").status) == (
        False,
        "closed",
    )


@pytest.mark.parametrize(
    "script", [[stream(delta("Half"), 0.05, DROP)], [call_tools(("mail", {"to": "a"})), error(500)]]
)
async def test_nothing_is_repeated_after_it_has_said_or_done_something(start_hub, upstream, tell, script):
    upstream.script("newer", *script)
    reply = await tell(await start_hub(helpdesk(1, tools=["mail"])), "helpdesk", "Go")
    assert (reply.outcome, upstream.calls("helpdesk"), len(office.sent)) == ("failed", [], len(script) - 1)


async def test_a_breaker_that_is_forced_open_holds_for_it_too(start_hub, upstream):
    await configure(helpdesk(1, stand_in="spare"), llm("spare"))
    await database.run(SERVICE.force_open, "helpdesk")
    assert (await ask(await start_hub(), agent="helpdesk")).response == "spare speaking"


async def test_it_is_charged_at_its_own_price_under_its_agents_name(start_hub, upstream):
    upstream.script("newer", stream(delta("Hi", "stop"), {"usage": {"prompt_tokens": 10, "completion_tokens": 0}}))
    candidate = {"share": 1, "model": "newer", "price": {"input": 2e5, "output": 0}}
    await ask(await start_hub(llm("helpdesk", price={"input": 1, "output": 1}, candidate=candidate)), agent="helpdesk")
    assert [(each.agent, each.cost) for each in await rows(Charge.objects)] == [("helpdesk", 2)]
