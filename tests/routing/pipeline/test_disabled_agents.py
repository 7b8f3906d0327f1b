import pytest

from routing.errors import UnknownAgent
from tests.support.hubs import access, ask, attempts, logged, python

OFF = python("off", "parrot", enabled=False, keywords=["hello"], examples=["feed the bird"])
OTHER = python("other", "parrot", examples=["book a meeting room"])


@pytest.mark.parametrize("message", ["hello", "feed the bird"])
async def test_a_disabled_agents_messages_go_to_its_stand_in(start_hub, message):
    hub = await start_hub(OFF | {"stand_in": "echo"}, OTHER, python("echo", routed=False))
    record = await ask(hub, message)
    assert (record.outcome, attempts(record)) == ("rerouted", [("off", "skipped"), ("echo", "answered")])
    assert "off is disabled, so echo stands in" in (await logged(record)).reason
    with pytest.raises(UnknownAgent, match="disabled"):
        await ask(hub, agent="off")


@pytest.mark.parametrize("stand_in", ["", "fallback", "echo"])
async def test_with_no_stand_in_that_the_caller_may_use_they_go_to_fallback(start_hub, stand_in):
    hub = await start_hub(OFF | {"stand_in": stand_in}, OTHER, python("echo"))
    record = await ask(hub, by=access(agents=frozenset({"off", "other"})))
    assert (record.outcome, record.parts[0].agent) == ("unmatched", "fallback")
    assert "off is disabled" in (await logged(record)).reason
    assert "`off`" not in record.response


async def test_a_caller_who_may_not_use_the_agent_does_not_reach_its_stand_in_through_it(start_hub):
    hub = await start_hub(OFF | {"stand_in": "echo"}, python("echo", routed=False))
    assert (await ask(hub, by=access(agents=frozenset({"echo"})))).outcome == "unmatched"


async def test_a_keyword_that_an_enabled_agent_shares_goes_there_if_there_is_no_stand_in(start_hub):
    hub = await start_hub(OFF, python("echo", keywords=["hello"]))
    assert attempts(await ask(hub)) == [("echo", "answered")]
