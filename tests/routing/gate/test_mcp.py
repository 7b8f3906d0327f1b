import asyncio
import json
import os
import signal
import sys

import pytest

from agents.config.spec import McpServerSpec
from agents.models import McpServer
from agents.tools import mcp
from tests.support import eventually
from tests.support.hubs import DOOR, access, ask, configure, llm, python, rows
from tests.support.process import ROOT, listening
from tests.support.upstream import call_tools, say

SERVER = ROOT / "tests" / "support" / "mcp_server.py"
STDIO = {"name": "sums", "command": ["python", str(SERVER)]}


@pytest.fixture(params=["stdio", "http"])
def transport(request):
    if request.param == "stdio":
        yield STDIO
    else:
        with listening(sys.executable, SERVER) as url:
            yield {"name": "sums", "url": f"{url}/mcp"}


async def direct(hub, tool, args):
    return (await hub.call_tool(access(tools=frozenset(["sums.*", "find"])), tool, args, DOOR))[0]


async def test_a_real_servers_tools_pass_the_gate(start_hub, upstream, transport):
    hub = await start_hub(llm("a", tools=["sums.add"]), mcp_servers=[transport])
    await eventually(lambda: "sums.add" in hub.snapshot.tools, 30)
    assert [hub.snapshot.tools[name].side_effects for name in ("sums.add", "sums.die")] == [False, True]
    for bad in ({"a": 1, "b": 2, "c": 3}, {"a": "1", "b": 2}):
        assert (await direct(hub, "sums.add", bad)).verdict == "invalid"
    assert (await direct(hub, "sums.add", {"a": 1, "b": 2})).result == {"sum": 3, "calls": 1}

    upstream.script("a", call_tools(("sums__add", {"a": 2, "b": 2})), say("Four."))
    await ask(hub, agent="a")
    assert json.loads(upstream.calls("a")[1].body["messages"][-1]["content"]) == {"sum": 4, "calls": 2}


async def test_servers_that_are_down_hang_or_die_affect_only_their_own_tools(start_hub, monkeypatch, settings):
    monkeypatch.setenv("HUB_SECRET_GIVEN", "given")
    monkeypatch.setenv("HUB_SECRET_KEPT", "kept")
    mute = {"name": "mute", "command": ["python", "-c", "import sys; sys.stdin.read()"]}
    sums = STDIO | {"env": {"TOKEN": "${HUB_SECRET_GIVEN}"}, "timeout": 30}
    hub = await start_hub(python("echo"), mcp_servers=[{"name": "absent", "command": ["/no/such/program"]}, mute, sums])
    assert (await direct(hub, "find", {"query": "x"})).status == "succeeded"
    await eventually(lambda: "sums.add" in hub.snapshot.tools, 30)
    assert "not available" in (await rows(McpServer.objects.filter(name="absent")))[0].trouble

    assert (await direct(hub, "sums.die", {})).status == "unknown"
    assert [(await direct(hub, "sums.variable", {"name": name})).result for name in ("TOKEN", "HUB_SECRET_KEPT")] == [
        "given",
        "unset",
    ]

    await configure(mcp_servers=[sums | {"timeout": 1}])
    await hub.services.config.refresh()
    async with asyncio.timeout(30):  # its process may take longer to start than a call may now wait
        while (await direct(hub, "sums.add", {"a": 1, "b": 1})).status != "succeeded":
            await asyncio.sleep(0.02)
    assert (await direct(hub, "sums.hang", {})).status == "unknown"
    assert (await direct(hub, "sums.add", {"a": 1, "b": 1})).status == "succeeded"


async def test_a_process_that_died_between_calls_is_started_again_for_the_next(resources):
    spec = McpServerSpec(**STDIO)
    os.kill(await mcp.call(spec, "process_id", {}), signal.SIGKILL)
    assert await mcp.call(spec, "add", {"a": 1, "b": 2}) == {"sum": 3, "calls": 1}


def test_apply_checks_a_policy_against_the_servers_own_schema(fresh):
    rule = {"name": "big", "tool": "sums.add", "when": "args.c > 1", "effect": "deny"}
    done = fresh.run("apply", fresh.write({"mcp_servers": [STDIO], "policies": [rule]}), check=False)
    assert 'policies[0].when: the tool has no argument "c"' in done.stderr


async def test_a_servers_standard_error_is_logged_without_its_secret(start_hub, monkeypatch, caplog, capfd):
    monkeypatch.setenv("HUB_SECRET_SUMS", "hunter2-hunter2")
    caplog.set_level("INFO")
    hub = await start_hub(python("echo"), mcp_servers=[STDIO | {"env": {"TOKEN": "${HUB_SECRET_SUMS}"}}])
    await eventually(lambda: "sums.mutter" in hub.snapshot.tools, 30)
    await direct(hub, "sums.mutter", {"name": "TOKEN"})
    await eventually(lambda: "MCP server sums: connecting with" in caplog.text)
    assert "hunter2" not in caplog.text + capfd.readouterr().err
