import asyncio

import pytest

from agents.base import Caller
from agents.models import AgentConfig, Provider
from agents.support import database
from routing.alerts import slack
from routing.config.service import find_agent
from routing.journal.feedback import give_thumb
from routing.models import Alert, Decision
from routing.models.rollout import CandidateStop, Observation
from routing.rollout import actions
from routing.rollout.comparison import compare
from routing.rollout.stopping import stop_if_worse
from routing.stats.agent_history import agent_history
from routing.stats.rollups import roll_up
from tests.routing.marks import office  # noqa: F401
from tests.support import eventually
from tests.support.hubs import OWNER, SERVICE, ask, configure, llm, rows
from tests.support.receiver import receiving
from tests.support.upstream import call_tools, error, say


def helpdesk(share, candidate=None, **fields):
    return llm("helpdesk", candidate={"share": share, "model": "newer", **(candidate or {})}, **fields)


async def talk(hub, count, **fields):
    return [await ask(hub, agent="helpdesk", **fields) for _ in range(count)]


async def compared():
    return await database.run(lambda: compare(find_agent("helpdesk")))


async def meets_it(hub):
    await hub.services.config.refresh()
    (reply,) = await talk(hub, 1)
    return bool(reply.parts[0].attempts[0].candidate)


async def stop_a_failing_one(hub, upstream):
    upstream.script("newer", error(401))
    await talk(hub, 6)
    await eventually(lambda: not hub.services.config.rolling_out)


async def test_a_failing_candidate_is_stopped_once_with_one_alert(start_hub, upstream):
    with receiving() as receiver:
        hub = await start_hub(helpdesk(1), webhooks=[{"name": "ops", "url": receiver.url}])
        upstream.script("newer", error(401))
        await talk(hub, 6)
        await asyncio.gather(*(database.run(stop_if_worse, "helpdesk") for _ in range(3)))
        await eventually(lambda: receiver.events("candidate.stopped"))
    (alert,) = await rows(Alert.objects)
    assert (alert.data["measure"], await meets_it(hub)) == ("failures", False)
    assert "`helpdesk` has been stopped. Its first turn failed in 6 of 6 conversations" in slack.text(alert, "url")
    await database.run(roll_up)
    total = (await database.run(agent_history, "helpdesk", "24h")).total
    assert (total["attempts"] >= 6, total["errors"]) == (True, 0)


async def test_only_an_edit_of_the_candidate_or_resuming_starts_it_again(start_hub, upstream):
    provider = {"name": "own", "base_url": upstream.url}
    hub = await start_hub(helpdesk(1, {"provider": "own"}), providers=[provider])
    await stop_a_failing_one(hub, upstream)
    await configure(llm("helpdesk"))
    await configure(helpdesk(1, {"provider": "own"}, prompt="Another prompt for both"))
    (row,) = await rows(Provider.objects)
    row.name = "renamed"
    await database.run(SERVICE.save, row)
    assert not await meets_it(hub)

    await configure(helpdesk(1, {"provider": "renamed"}))
    await database.run(actions.resume, OWNER, "helpdesk")
    await database.run(stop_if_worse, "helpdesk")
    assert await meets_it(hub)
    assert (await compared()).candidate.failures == (1, 1)

    await stop_a_failing_one(hub, upstream)
    await configure(helpdesk(1, {"provider": "renamed", "prompt": "Mended"}))
    assert await meets_it(hub)


async def test_one_that_people_dislike_is_stopped(start_hub, upstream):
    hub = await start_hub(helpdesk(0.5))
    for number in range(24):
        reply = await ask(hub, agent="helpdesk", conversation=str(number))
        if "newer" in reply.response:
            await database.run(give_thumb, Caller("caller-1", kind="key", pk=1), reply.id, False)
    await eventually(lambda: not hub.services.config.rolling_out)
    (stop,) = await rows(CandidateStop.objects)
    assert stop.reason.startswith("It got a thumbs-down in")


async def test_a_conversation_counts_once_and_a_fallbacks_thumb_is_not_the_candidates(start_hub, upstream):
    hub = await start_hub(helpdesk(1))
    upstream.script("newer", error(401))
    await talk(hub, 7, conversation="long")
    await database.run(Decision.objects.update, good=False)
    await database.run(SERVICE.change_agent, "helpdesk", {"name": "desk"})
    found = await database.run(lambda: compare(AgentConfig.objects.get(name="desk")))
    assert (found.candidate.failures, found.candidate.thumbs_down) == ((1, 1), (0, 1))
    assert (found.current.first_failures, found.current.failures) == ((0, 1), (0, 0))
    await database.run(Decision.objects.all().delete)
    assert await rows(Observation.objects) == []


@pytest.mark.parametrize(("answer", "declined"), [("no", 1), ("yes", 0)])
async def test_a_declined_confirmation_is_counted(start_hub, upstream, answer, declined):
    upstream.script("newer", call_tools(("mail", {"to": "a"})), say("Shall I?"))
    policy = {"name": "sure", "tool": "mail", "effect": "confirm"}
    hub = await start_hub(helpdesk(1, tools=["mail"]), policies=[policy])
    for message in ("Mail a", answer):
        await ask(hub, message, agent="helpdesk", conversation="one")
    assert (await compared()).candidate.declined == (declined, 1)


async def test_a_hand_over_is_counted(start_hub, upstream):
    upstream.script("newer", call_tools(("hand_over", {"agent": "legal"})))
    await talk(await start_hub(helpdesk(1, hands_over_to=["legal"]), llm("legal")), 1)
    tally = (await compared()).candidate
    assert (tally.hand_overs, tally.failures) == ((1, 1), (0, 1))


async def test_nothing_is_observed_without_a_share(start_hub, upstream):
    await talk(await start_hub(helpdesk(0)), 1)
    assert await rows(Observation.objects) == []
