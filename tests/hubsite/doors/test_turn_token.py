"""A turn's token at the doors of a real hub."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.urls import get_resolver

from tests.hubsite.doors.test_mcp import LIST, connected
from tests.operations.test_who_may import ANYONE, MODEL_LIST, ROUTES, is_let_in, patterns, session_of
from tests.support.process import HubProcess
from tests.support.token_holder import buyer, held_turn

FOR_TOOLS = {"GET /api/tools", "POST /api/tools/none", "POST /mcp"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    """Its one key may do everything, none of which must pass to the token."""
    hub = HubProcess(tmp_path_factory.mktemp("token"), HUB_RATE_LIMIT="10000/minute")
    hub.tokens = {}
    try:
        hub.start("--init", hub.write({"agents": [buyer(provider)]}))
        hub.populate({"main": {"admin": True, "delegate": True, "tools": ["pay", "find", "misbehave"]}})
        yield hub
    finally:
        hub.stop()


@contextmanager
def in_a_turn(hub, provider):
    """Make the key `turn` a live token. Yield a list, which has the reply once the block has ended."""
    replies = []
    with ThreadPoolExecutor() as pool:

        def send():
            pool.submit(lambda: replies.append(hub.chat("Order it", agent="buyer")))

        with held_turn(provider, send) as token:
            hub.keys["turn"] = hub.tokens["turn"] = token
            yield replies


def test_it_lists_and_calls_its_agents_tools_until_the_turn_ends(hub, provider):
    with in_a_turn(hub, provider) as replies:
        listed = hub.get("/api/tools", "turn").json()["items"]
        found = hub.post("/api/tools/find", {"args": {"query": "paper"}}, "turn")
        waiting = hub.post("/api/tools/pay", {"args": {"amount": 5}}, "turn")
        keys_own = hub.post("/api/tools/misbehave", {"args": {"how": "no"}}, "turn")
        as_another = hub.post("/api/tools/find", {"args": {"query": "paper"}, "user": "owner"}, "turn")
    assert {tool["name"] for tool in listed} == {"pay", "find"}
    assert (found.json(), waiting.status_code) == ({"result": "found paper"}, 202)
    assert (keys_own.status_code, as_another.status_code) == (403, 403)
    assert replies[0]["approvals"] == [waiting.json()["approval"]]

    afterwards = [
        hub.get("/api/tools", "turn"),
        hub.post("/api/tools/find", {}, "turn"),
        hub.post("/mcp", LIST, "turn"),
    ]
    assert [response.status_code for response in afterwards] == [401] * 3
    assert hub.keys["turn"] not in hub.log


async def test_an_mcp_client_gets_the_tools_but_neither_ask_nor_check_approval(hub, provider):
    with in_a_turn(hub, provider) as replies:
        async with connected(hub, "turn") as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {"pay", "find"}
            assert "found paper" in (await client.call_tool("find", {"query": "paper"})).content[0].text
            approval = (await client.call_tool("pay", {"amount": 6})).structured_content["approval"]
            for name, args in (("ask", {"message": "yes"}), ("check_approval", {"approval": approval})):
                refusal = await client.call_tool(name, args)
                assert (refusal.is_error, "only calls its agent's tools" in refusal.content[0].text) == (True, True)
    assert replies[0]["approvals"] == [approval]
    reply = hub.chat("yes", agent="buyer", conversation=replies[0]["conversation"])
    assert '"paid": 6' in reply["response"]


def test_every_other_route_refuses_it(hub, provider):
    """`ROUTES` is held to the real route tables. The API's own description adds each method of each of its paths."""
    is_open = {request: allowed == ANYONE for tried in ROUTES.values() for request, allowed in tried.items()}
    is_open |= {f"GET /{each}": False for each in patterns(get_resolver().url_patterns) if MODEL_LIST.fullmatch(each)}
    for path, methods in hub.get("/api/openapi.json").json()["paths"].items():
        filled = re.sub(r"\{\w+\}", "none", path.replace("{id}", str(uuid.uuid4())))
        is_open |= {f"{method.upper()} {filled}": False for method in methods}
    with in_a_turn(hub, provider):
        session = session_of(hub, "turn")
        let_in = {request for request in is_open if not is_open[request] and is_let_in(hub, session, request)}
        assert hub.get("/api/tools", "turn").ok
    assert let_in == FOR_TOOLS


def test_it_cannot_decide_or_read_the_approval_of_its_own_call(hub, provider):
    with in_a_turn(hub, provider):
        approval = hub.post("/api/tools/pay", {"args": {"amount": 7}}, "turn").json()["approval"]
        path = f"/api/approvals/{approval}"
        tried = [hub.get(path, "turn"), *(hub.post(f"{path}/{verb}", {}, "turn") for verb in ("approve", "withdraw"))]
    assert [response.status_code for response in tried] == [403] * 3
    assert hub.get(path).json()["status"] == "pending"
