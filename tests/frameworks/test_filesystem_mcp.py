"""npm's filesystem MCP server behind the hub, set up as in the manual. MCP_FILESYSTEM is the path of its executable."""

import json
import os

import psutil
import pytest
import yaml

from agents.models import McpServer
from agents.tools.schemas.offer import offered_schema
from tests.routing.gate.conftest import stored_access
from tests.support import eventually, missing
from tests.support.hubs import DOOR, access, ask, configure, rows
from tests.support.manual import blocks, page_text
from tests.support.upstream import call_tools, say


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path.resolve() / "notes"
    folder.mkdir()
    (folder / "plan.txt").write_text("Ship on Friday.")
    return folder


@pytest.fixture
async def hub(start_hub, notes):
    executable = os.environ.get("MCP_FILESYSTEM")
    if not executable:
        missing("MCP_FILESYSTEM, the path of mcp-server-filesystem")
    [example] = [block for block in blocks(page_text("docs/tools.md"), "yaml") if "mcp-server-filesystem" in block]
    config = yaml.safe_load(example.replace("mcp-server-filesystem", executable).replace("/srv/notes", str(notes)))
    started = await start_hub(config["agents"][0] | {"model": "librarian"}, mcp_servers=config["mcp_servers"])
    await eventually(lambda: "files.read_text_file" in started.snapshot.tools, 30)
    await configure(policies=config["policies"])  # a policy is checked against the listed tools
    await started.services.config.refresh()
    return started


async def read(hub, path):
    return (await hub.call_tool(access(tools=frozenset(["files.*"])), "files.read_text_file", {"path": path}, DOOR))[0]


async def test_a_model_reads_a_file(hub, notes, upstream):
    asked = call_tools(("files__read_text_file", {"path": str(notes / "plan.txt")}))
    upstream.script("librarian", asked, say("Friday."))
    await ask(hub, agent="librarian")
    assert "Ship on Friday." in upstream.calls("librarian")[1].body["messages"][-1]["content"]


async def test_every_tool_is_kept_and_can_be_offered(hub):
    [server] = await rows(McpServer.objects)
    for listed in server.listing:
        offered = offered_schema(hub.snapshot.tools[f"files.{listed['name']}"])
        assert offered["properties"].keys() == listed["schema"].get("properties", {}).keys()
        assert "$schema" not in json.dumps(offered)


async def test_the_gate_refuses_bad_arguments_and_passes_on_the_servers_errors(hub, notes):
    assert (await read(hub, 1)).verdict == "invalid"
    absent = await read(hub, str(notes / "absent.txt"))
    assert absent.status == "failed"
    assert "ENOENT" in absent.error


async def test_a_write_waits_for_approval(hub, notes):
    args = {"path": str(notes / "new.txt"), "content": "Hello."}
    call, *_ = await hub.call_tool(await stored_access(tools=["files.*"]), "files.write_file", args, DOOR)
    assert not (notes / "new.txt").exists()
    await hub.approvals.decide(call.pk, approve=True, by="boss", admin=True)
    assert (notes / "new.txt").read_text() == "Hello."


async def test_a_server_that_died_is_started_again_for_the_next_call(hub, notes):
    assert (await read(hub, str(notes / "plan.txt"))).status == "succeeded"
    [process] = [child for child in psutil.Process().children() if str(notes) in child.cmdline()]
    process.kill()
    assert (await read(hub, str(notes / "plan.txt"))).status == "succeeded"
