import re
import sys

from hubsite.doors.mcp_names import listed_names
from tests.hubsite.doors.test_mcp import connected
from tests.support import wait_for
from tests.support.process import ROOT, HubProcess

LONG = "tickets." + "x" * 150
TOOLS = ["pay", "a.b", "a_b", "a__b", "a.b.c", "a.b_c", "ask", "check_approval", f"{LONG}1", f"{LONG}2", "y" * 65]


def test_each_tool_has_a_name_of_its_own_that_every_client_takes():
    names = listed_names([*TOOLS, listed_names(TOOLS)["a.b"]])
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names.values())
    assert len({*names.values(), "ask", "check_approval"}) == len(TOOLS) + 3
    assert [names[tool] for tool in ("pay", "a_b", "a__b")] == ["pay", "a_b", "a__b"]


def test_a_name_does_not_depend_on_the_other_tools():
    assert listed_names(TOOLS) == {tool: listed_names([tool])[tool] for tool in TOOLS}


async def test_a_servers_tool_is_called_by_its_listed_name_or_by_the_hubs(tmp_path):
    sums = {"name": "sums", "command": [sys.executable, str(ROOT / "tests/support/mcp_server.py")]}
    hub = HubProcess(tmp_path)
    try:
        hub.start("--init", hub.write({"mcp_servers": [sums]})).populate({"ide": {"tools": ["sums.*"]}})
        wait_for(lambda: "sums.add" in hub.get("/api/tools", "ide").text)
        async with connected(hub, "ide") as client:
            names = {tool.title: tool.name for tool in (await client.list_tools()).tools}
            assert re.fullmatch("sums_add_[0-9a-f]{8}", names["sums.add"])
            for name in (names["sums.add"], "sums.add"):
                assert (await client.call_tool(name, {"a": 1, "b": 2})).structured_content["sum"] == 3
    finally:
        hub.stop()
