"""What the hub answers to someone whom no allowance covers."""

import pytest

from agents.support import database
from routing.access.allowances import login_access, visitor_access
from tests.routing.access.test_defaults import end_user, from_provider
from tests.support.hubs import access, ask, llm, python, request

CALLERS = {
    "provider": lambda: login_access(from_provider("sso")),
    "visitor": lambda: visitor_access("v"),
    "unknown end user": lambda: end_user("unknown"),
}


@pytest.mark.parametrize("caller", CALLERS)
async def test_they_are_told_to_ask_an_admin_and_no_model_is_called(start_hub, upstream, caller):
    hub = await start_hub(python("echo", keywords=["echo"]), llm("fallback"))
    by = await database.run(CALLERS[caller])
    for message in ("echo this", "what is the capital of Peru?"):
        answer = await ask(hub, message, by=by)
        assert (answer.outcome, "Ask an admin" in answer.response) == ("refused", True)
    assert not upstream.calls("fallback")


async def test_a_key_that_lists_no_agent_keeps_the_fallback_after_they_have_called(start_hub):
    hub = await start_hub(python("echo", keywords=["echo"]))
    await hub.route(request("echo this", by=await database.run(visitor_access, "v")))
    key = access(agents=frozenset())
    assert list(hub.snapshot.routable_for(key)) == list(hub.snapshot.choices_for(key)) == ["fallback"]
    assert (await ask(hub, "echo this", by=key)).outcome == "unmatched"
