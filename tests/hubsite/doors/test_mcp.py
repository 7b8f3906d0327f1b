import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(server, key, user="", **options):
    headers = {"Authorization": f"Bearer {server.keys[key]}", **({"X-Hub-User": user} if user else {})}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_gets_its_own_tools_through_the_gate(server, mode):
    async with connected(server, "sidecar", mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == {"ask", "check_approval", "pay", "misbehave", "stall"}
        assert tools["pay"].input_schema["required"] == ["amount"]
        assert (await client.call_tool("pay", {"amount": 5})).structured_content == {"paid": 5, "to": "supplier"}
        for name, args in (("pay", {"amount": "5"}), ("pay", {"amount": 5000}), ("find", {"query": "a"}), ("no", {})):
            assert (await client.call_tool(name, args)).is_error
    audited = server.query(
        "select verdict from routing_toolcall where caller = 'sidecar' order by created desc limit 5"
    )
    assert [verdict for (verdict,) in audited] == ["unknown_tool", "not_granted", "denied", "invalid", "allowed"]


async def test_a_tool_goes_through_approval_and_its_result_is_read_without_running_it_again(server):
    async with connected(server, "sidecar", "ide-user") as client, connected(server, "sidecar", "else") as stranger:
        waiting = await client.call_tool("pay", {"amount": 432.1})
        approval = {"approval": waiting.structured_content["approval"]}
        assert "has not run: it needs approval from staff" in waiting.content[0].text
        assert waiting.structured_content["text"] == waiting.content[0].text
        assert (await client.call_tool("check_approval", approval)).structured_content["status"] == "pending"
        server.post(f"/api/approvals/{approval['approval']}/approve", key="admin").raise_for_status()
        for _ in range(2):
            checked = await client.call_tool("check_approval", approval)
            assert json.loads(checked.content[0].text)["result"] == {"paid": 432.1, "to": "supplier"}
        assert (await stranger.call_tool("check_approval", approval)).is_error
    assert server.query("""select status from routing_toolcall where "user" = 'ide-user'""") == [("succeeded",)]


async def test_ask_routes_and_keeps_a_conversation_within_the_keys_agents(server):
    async with connected(server, "main") as client, connected(server, "narrow") as narrow:
        first = await client.call_tool("ask", {"message": "echo from an IDE"})
        assert first.content[0].text == "echo: echo from an IDE"
        conversation = first.structured_content["conversation"]
        again = await client.call_tool("ask", {"message": "and?", "agent": "recall", "conversation": conversation})
        assert "from an IDE" in again.content[0].text
        assert (await narrow.call_tool("ask", {"message": "hi", "agent": "parrot"})).is_error
        assert "message: is required" in (await client.call_tool("ask", {})).content[0].text


async def test_a_keys_rate_holds(server):
    async with connected(server, "daily", "mcp-user") as client:
        results = [await client.call_tool("ask", {"message": "echo"}) for _ in range(2)]
    assert [result.is_error for result in results] == [False, True]


def test_it_needs_a_key_and_offers_no_stream(server):
    assert server.post("/mcp", {}, key=None).status_code == 401
    assert server.get("/mcp").status_code == 405
    assert server.post("/mcp", {"not": "JSON-RPC"}, headers={"Accept": "application/json"}).status_code == 400


LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.mark.parametrize("key", ["main", None])
@pytest.mark.parametrize("origin", ["https://example.com", "http://127.0.0.1:1", "null"])
def test_another_sites_page_is_refused(server, origin, key):
    assert server.post("/mcp", LIST, key, headers={"Origin": origin}).status_code == 403


def test_the_hubs_own_origin_is_taken(server):
    assert server.post("/mcp", LIST, headers={"Origin": server.url}).json()["result"]["tools"]


@pytest.mark.parametrize("accept", [None, ""])
def test_a_request_needs_no_accept_header(server, accept):
    assert server.post("/mcp", LIST, headers={"Accept": accept}).json()["result"]["tools"]
