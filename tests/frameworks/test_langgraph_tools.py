"""The manual's LangGraph agent calls a tool of a real hub's with its turn's token."""

import json

from tests.frameworks.manual_servers import MODEL, installed, last_prompt, manual_section, serving
from tests.support import wait_for
from tests.support.manual import blocks
from tests.support.upstream import call_tools, say


def test_it_calls_a_gated_tool_and_carries_on_after_approval(fresh, upstream, tmp_path):
    interpreter = installed("LANGGRAPH_PYTHON")
    fresh.start().populate({"main": {}, "admin": {"admin": True}})
    section = manual_section("The hub's tools in a remote agent").replace("http://127.0.0.1:8000", fresh.url)
    folder = tmp_path / "returns"
    folder.mkdir()
    (folder / "returns.py").write_text(blocks(section, "python")[0])
    (folder / "langgraph.json").write_text(blocks(section, "json")[0])
    refund = call_tools(("issue_refund", {"order_id": "A17", "amount": 249}))
    upstream.script(MODEL, refund, say("I have asked for it."), say("Your money is on its way."))

    with serving(section, interpreter, folder, upstream) as agent:
        fresh.run("apply", fresh.write({"agents": [agent]}))
        asked = fresh.chat("Refund A17", agent="returns")
        (approval,) = asked["approvals"]
        assert approval in json.dumps(upstream.calls(MODEL)[1].body["messages"][-1])
        confirmed = fresh.chat("yes", agent="returns", conversation=asked["conversation"])
        assert (confirmed["outcome"], fresh.query("select amount from starter_refund")) == ("awaiting_approval", [])

        fresh.post(f"/api/approvals/{approval}/approve", key="admin").raise_for_status()
        wait_for(lambda: fresh.query("select reply from routing_approval") == [("Your money is on its way.",)], 60)

    assert fresh.query("select amount from starter_refund") == [(249,)]
    assert fresh.query("select agent, caller, status from routing_toolcall") == [("returns", "main", "succeeded")]
    *before, told = last_prompt(upstream)
    assert (before[0], "has run" in told) == ("Refund A17", True)
