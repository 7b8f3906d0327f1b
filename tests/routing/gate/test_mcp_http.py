"""What the hub makes of an HTTP MCP server's listings, results, failures and sessions."""

import asyncio
from urllib.parse import urlsplit

import psutil
import pytest
from aiohttp import web
from pydantic import ValidationError

from agents.base import Caller
from agents.config.spec import McpServerSpec
from agents.files import File, WithFiles
from agents.tool_errors import NotRun, ToolFailed, UnknownResult
from agents.tools import catalogue, mcp
from agents.tools.asker import Asker, current_asker
from agents.tools.mcp import pool
from agents.tools.mcp.names import hub_tool_names
from routing.access.rights import Access
from routing.support.rate import Rate
from tests.routing.gate.conftest import stored_access
from tests.support import eventually
from tests.support.files import encoded, png
from tests.support.hubs import DOOR, access, configure, python
from tests.support.scripted_mcp import ScriptedMcp, rpc_event, rpc_response

BY_USER = {"X-User": "{user}"}
GRANT = frozenset(["s.*"])
FILE = {"type": "resource", "resource": {"uri": "repo://a.md", "text": "# A"}}
LINK = {"type": "resource_link", "uri": "repo://b.md", "name": "b"}


@pytest.fixture
async def server(resources):
    scripted = ScriptedMcp()
    await scripted.start()
    yield scripted
    await resources.close()
    await scripted.stop()


def spec_of(server, **fields):
    return McpServerSpec(name="s", url=server.url, **fields)


async def act(server, args=None):
    return await mcp.call(spec_of(server), "act", args or {})


async def act_as(server, user, **fields):
    current_asker.set(Asker(f"key:1:{user}", user))
    return await mcp.call(spec_of(server, headers=BY_USER, **fields), "act", {"by": user})


def is_connected_to(server):
    port = urlsplit(server.url).port
    sockets = psutil.Process().net_connections()
    return any(each.status == psutil.CONN_ESTABLISHED and each.raddr.port == port for each in sockets)


async def hub_with(start_hub, server, headers=None):
    hub = await start_hub(python("echo"), mcp_servers=[{"name": "s", "url": server.url, "headers": headers}])
    await eventually(lambda: "s.act" in hub.snapshot.tools)
    return hub


def http(status, **fields):
    async def answer(request, request_id):
        return web.Response(status=status, **fields)

    return answer


def rpc_error(code, message):
    async def answer(request, request_id):
        return rpc_response(request_id, error={"code": code, "message": message})

    return answer


async def hang_up(request, request_id):
    request.transport.close()
    return web.Response()


async def huge_event(request, request_id):
    return rpc_event(request_id, result={"content": [{"type": "text", "text": "x" * 1_100_000}]})


def resource(**fields):
    return {"content": [{"type": "resource", "resource": {"uri": "repo://c", **fields}}]}


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ({"content": [{"type": "text", "text": "Found"}, FILE, LINK]}, "Found\n# A\nrepo://b.md"),
        ({"content": [FILE], "structuredContent": {"sha": "1"}}, {"result": {"sha": "1"}, "resources": ["# A"]}),
        (resource(mimeType="text/plain", blob="aGk="), "hi"),
        (
            resource(mimeType="image/png", blob=encoded(png())),
            WithFiles("[File: c (image/png)]", [File("c", "image/png", png())]),
        ),
        ({"content": [{"type": "hologram"}, FILE]}, "[hologram]\n# A"),
        ({"structuredContent": {"n": None}}, {"n": None}),
    ],
)
async def test_a_result_keeps_what_a_model_can_read(server, answer, result):
    server.answer = answer
    assert await act(server) == result


def with_texts(structured, texts):
    return {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": structured}


@pytest.mark.parametrize(
    ("structured", "texts", "text"),
    [
        ({"page": 3}, ["Ticket 7 is open", "Ticket 8 is closed"], "Ticket 7 is open\nTicket 8 is closed"),
        ({"page": 3}, ["3"], "3"),
        ({"page": 3}, ['{"page": 3}', "The index is a day old"], "The index is a day old"),
        ({}, ["Done"], "Done"),
    ],
)
async def test_a_results_text_is_kept_beside_its_structured_content(server, structured, texts, text):
    server.answer = with_texts(structured, texts)
    assert await act(server) == {"result": structured, "text": text}


@pytest.mark.parametrize(
    ("structured", "texts", "result"),
    [
        ({"a": 1, "b": "é"}, ['{\n  "b": "\\u00e9",\n  "a": 1.0\n}', ""], {"a": 1, "b": "é"}),
        ({"result": "5"}, ["5"], "5"),
        ({"result": 5}, ["5"], 5),
        ({"result": 5}, ['{"result": 5}'], 5),
        ({"result": ["a", {"b": 1}]}, ["a", '{"b": 1}'], ["a", {"b": 1}]),
        ({"content": "# A", "lines": 1}, ["# A"], {"content": "# A", "lines": 1}),
    ],
)
async def test_a_text_that_only_repeats_the_structured_content_is_dropped(server, structured, texts, result):
    server.answer = with_texts(structured, texts)
    assert await act(server) == result


async def test_a_null_argument_reaches_the_server(server):
    await act(server, {"note": None})
    assert server.calls[0].args == {"note": None}


async def test_every_named_tool_is_listed_and_called_by_its_own_name(server):
    names = ["a_b", "a b", "a/b", "a:b", "天気", "時間", "x" * 300, "x" * 301]
    odd = [
        {"name": "bare"},
        {"name": "untyped", "inputSchema": {"properties": [], "required": True}, "description": 7, "annotations": 1},
        {"name": "output", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array", "items": 3}},
    ]
    server.tools = [*({"name": name, "inputSchema": {"type": "object"}} for name in names), *odd, {}, None]
    listing, trouble = await catalogue.discover(spec_of(server))
    assert trouble == ""
    for tool in catalogue.catalogue([spec_of(server)], {"s": listing}):
        if tool.name.startswith("s."):
            assert await tool.run({}) == "done"
    assert [call.name for call in server.calls] == [*names, "bare", "untyped", "output"]


def test_a_tools_name_does_not_depend_on_its_neighbours():
    alone = hub_tool_names("s", ["a b"])
    crowded = hub_tool_names("s", ["a/b", "a_b", "a b", "v1.get-item"])
    assert crowded["a b"] == alone["a b"]
    assert crowded["a_b"] == "s.a_b"
    assert crowded["v1.get-item"] == "s.v1.get-item"


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (http(504), UnknownResult),
        (http(502), UnknownResult),
        (http(408), UnknownResult),
        (http(202), UnknownResult),
        (http(200, text="<html>", content_type="text/html"), UnknownResult),
        (http(200, text="{", content_type="application/json"), UnknownResult),
        (http(200, text="", content_type="text/event-stream"), UnknownResult),
        (hang_up, UnknownResult),
        (huge_event, UnknownResult),
        ({"content": 3}, UnknownResult),
        (rpc_error(-32001, "Request timed out"), UnknownResult),
        (rpc_error(-32000, "No such ticket"), ToolFailed),
        ({"isError": True, "content": [FILE]}, ToolFailed),
        (http(400, text="The session's title is too long"), ToolFailed),
        (http(401), NotRun),
        (http(429), NotRun),
    ],
)
async def test_a_failure_is_judged_by_the_evidence_and_never_sent_again(server, answer, failure):
    server.answer = answer
    with pytest.raises(ToolFailed) as raised:
        await act(server)
    assert raised.type is failure
    assert len(server.calls) == 1


async def test_a_call_to_a_server_that_has_gone_did_not_run(server):
    await act(server)
    await server.stop()
    await eventually(lambda: not is_connected_to(server))
    with pytest.raises(NotRun):
        await act(server)


@pytest.mark.parametrize("refusal", [{"status": 404}, {"status": 400, "text": "No valid session ID provided"}])
async def test_calls_on_a_forgotten_session_each_run_once_on_one_new_session(server, refusal):
    await act(server, {"n": 0})
    server.no_session = refusal
    server.sessions.clear()
    assert await asyncio.gather(*(act(server, {"n": n}) for n in range(1, 6))) == ["done"] * 5
    assert sorted(call.args["n"] for call in server.calls) == list(range(6))
    assert len(server.sessions) == 1


async def test_a_listing_on_a_forgotten_session_reconnects(server):
    first = await mcp.list_tools(spec_of(server))
    server.sessions.clear()
    assert await mcp.list_tools(spec_of(server)) == first


async def test_a_server_that_forgets_every_session_is_tried_twice(server):
    server.answer = http(404)
    with pytest.raises(NotRun):
        await act(server)
    assert len(server.calls) == 2


async def test_a_dropped_call_does_not_cut_off_another(server):
    dropped = asyncio.Event()

    async def answer(request, request_id):
        if len(server.calls) > 1:
            return await hang_up(request, request_id)
        await dropped.wait()
        return rpc_response(request_id, result={"content": [FILE]})

    server.answer = answer
    slow = asyncio.create_task(act(server))
    await eventually(lambda: server.calls)
    with pytest.raises(UnknownResult):
        await act(server)
    dropped.set()
    assert await slow == "# A"


async def test_users_share_a_session_unless_a_header_names_them(start_hub, server):
    hub = await hub_with(start_hub, server)
    for pk in (1, 2):
        await hub.call_tool(access(pk, tools=GRANT), "s.act", {}, DOOR)
    assert len(server.calls) == 2
    assert len(server.sessions) == 1


async def test_each_caller_has_their_own_header_and_session(start_hub, server):
    hub = await hub_with(start_hub, server, BY_USER)
    askers = [(1, "ann"), (2, "ann"), (1, "Zoë ${HUB_SECRET_X}"), (1, ""), (1, "ann")]
    for pk, user in askers:
        caller = Caller("shop", user=user, kind="key", pk=pk)
        await hub.call_tool(Access(caller, Rate.parse("100/minute"), tools=GRANT), "s.act", {}, DOOR)
    users = [call.user for call in server.calls]
    assert users == ["ann", "ann", "Zo%C3%AB%20%24%7BHUB_SECRET_X%7D", "shop", "ann"]
    assert [server.sessions[call.session] for call in server.calls] == users
    assert len({call.session for call in server.calls}) == 4
    assert set(server.listed_for) == {""}


async def test_an_approved_call_goes_out_as_whoever_asked(start_hub, server):
    hub = await hub_with(start_hub, server, BY_USER)
    await configure(policies=[{"name": "ask", "tool": "s.act", "effect": "approve"}])
    await hub.services.config.refresh()
    call, *_ = await hub.call_tool(await stored_access(tools=["s.*"]), "s.act", {}, DOOR)
    assert server.calls == []
    await hub.approvals.decide(call.pk, approve=True, by="boss", admin=True)
    assert [each.user for each in server.calls] == ["shop"]


async def test_more_users_than_sessions_take_turns(server, monkeypatch):
    monkeypatch.setattr(pool, "MAX_USER_CONNECTIONS", 2)
    assert await asyncio.gather(*(act_as(server, f"u{n}") for n in range(5))) == ["done"] * 5
    assert all(call.user == call.args["by"] for call in server.calls)
    await eventually(lambda: len(server.sessions) == 2, 3)


async def test_an_idle_users_session_is_closed(server, monkeypatch):
    monkeypatch.setattr(pool, "USER_IDLE_SECONDS", 0.05)
    assert await act_as(server, "ann") == "done"
    await eventually(lambda: not server.sessions, 3)


async def test_a_call_without_a_user_is_not_sent_to_a_server_that_needs_one(server):
    with pytest.raises(NotRun, match="needs a user"):
        await mcp.call(spec_of(server, headers=BY_USER), "act", {})


@pytest.mark.parametrize("placeholder", ["{id}", "{conversation}"])
def test_other_placeholders_are_refused_by_name(placeholder):
    with pytest.raises(ValidationError, match=f"X-Thread uses {placeholder}"):
        McpServerSpec(name="s", url="http://127.0.0.1/mcp", headers={"X-Thread": placeholder})
