"""A tool is told who is asking, on every door and after an approval."""

import json

import pytest

from tests.hubsite.doors.test_mcp import connected
from tests.support.hubs import llm
from tests.support.process import HubProcess
from tests.support.upstream import call_tools, say

CONFIG = {
    "agents": [llm("clerk", tools=["whoami"])],
    "groups": [{"name": name, "agents": "all", "tools": ["whoami"]} for name in ("sales", "finance")],
    "policies": [
        {"name": "noted", "tool": "whoami", "when": "args.note != ''", "effect": "approve", "approvers": ["finance"]}
    ],
}
MEMBERS = """
from django.contrib.auth.models import Group, User
for name, group in (("teammate", "sales"), ("outsider", "finance")):
    User.objects.get(username=name).groups.add(Group.objects.get(name=group))
"""
TEAMMATE = ["key", "main", "teammate", ["sales"]]


@pytest.fixture(scope="module")
def hub(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("whoami"), HUB_PLUGINS="tests.support.whoami")
    hub.env["HUB_LLM_BASE_URL"] = provider.url
    try:
        hub.start("--init", hub.write(CONFIG))
        hub.populate({"main": {"delegate": True, "match_users": True, "tools": ["whoami"]}})
        hub.run("shell", "--no-imports", "-c", MEMBERS)
        yield hub
    finally:
        hub.stop()


async def test_a_client_is_filled_in_and_cannot_say_who_it_is(hub):
    assert hub.post("/api/tools/whoami", {"user": "teammate"}).json() == {"result": TEAMMATE}
    assert hub.post("/api/tools/whoami", {"args": {"caller": "owner"}}).status_code == 422
    async with connected(hub, "main", "teammate") as client:
        assert "caller" not in str((await client.list_tools()).tools[-1].input_schema)
        assert (await client.call_tool("whoami", {})).structured_content == {"result": TEAMMATE}


def test_a_model_can_neither_see_nor_set_it(hub, upstream):
    upstream.script("clerk", call_tools(("whoami", {"caller": "owner"})), call_tools(("whoami", {})), say("Done"))
    hub.chat("Who am I?", agent="clerk", user="teammate")
    first, second, third = (each.body for each in upstream.calls("clerk"))
    assert "caller" not in json.dumps(first["tools"])
    assert "is not an argument" in second["messages"][-1]["content"]
    assert json.loads(third["messages"][-1]["content"]) == TEAMMATE


def test_after_an_approval_it_is_the_asker_with_their_own_groups(hub):
    approval = hub.post("/api/tools/whoami", {"user": "teammate", "args": {"note": "x"}}).json()["approval"]
    approver = hub.sign_in("outsider")
    form = {"verdict": "approve", "csrfmiddlewaretoken": approver.cookies["hub_csrf"]}
    approver.post(f"{hub.url}/approvals/{approval}/", form).raise_for_status()
    assert hub.get(f"/api/approvals/{approval}").json()["result"] == TEAMMATE
