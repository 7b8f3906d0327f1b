"""ai-query in both directions, and one hub behind another."""

import json
import os
import subprocess

import pytest

from tests.support import missing
from tests.support.hubs import access, ask
from tests.support.process import ROOT, listening

PEER = ROOT / "tests/support/ai_query_peer.py"


@pytest.fixture
def ai_query():
    return os.environ.get("AI_QUERY_PYTHON") or missing("AI_QUERY_PYTHON, a Python that has ai-query")


def test_ai_querys_transport_calls_the_hub(server, ai_query):
    command = [ai_query, PEER, "call", f"{server.url}/agent", server.keys["main"], "worker-7", "hi"]
    assert json.loads(subprocess.check_output(command)) == ["I am worker-7", ["I am worker-7"]]
    assert {"id": "worker-7", "agent": "workers"} in server.get("/agents").json()["agents"]
    assert "worker-7" not in server.get("/agents", "narrow").text


async def test_the_hub_calls_an_agent_server_and_keeps_its_users_apart(start_hub, ai_query):
    with listening(ai_query, PEER, "serve") as url:
        hub = await start_hub({"name": "counter", "kind": "http", "url": f"{url}/agent"})
        records = [await ask(hub, "hi", agent="counter", conversation="c", by=access(pk)) for pk in (1, 1, 2)]
    assert [record.parts[0].pieces for record in records] == [[f"turn {number}", ": hi"] for number in (1, 2, 1)]


def test_history_is_kept_by_key_and_id_until_it_is_deleted(server):
    def history(key):
        return len(json.loads(server.post("/agent/recall/chat", {"message": "hi"}, key).json()["response"]))

    assert [history("main"), history("main"), history("other")] == [0, 2, 0]
    server.request("DELETE", "/agent/recall")
    assert [history("main"), history("other")] == [0, 2]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/agent/echo", {"action": "invoke"}, 400, '"invoke" is not supported'),
        ("/agent/echo/chat?stream=events", {"message": "hi"}, 400, "stream=events"),
        ("/agent/worker-1abc", {"message": "hi"}, 404, "no agent named"),
    ],
)
def test_what_is_outside_the_protocols_scope_is_refused_by_name(server, path, body, status, message):
    response = server.post(path, body)
    assert (response.status_code, message in response.json()["error"]) == (status, True)


async def test_one_hub_calls_another_in_one_trace(start_hub, server, monkeypatch):
    monkeypatch.setenv("HUB_SECRET_BACK", server.keys["sidecar"])
    headers = {
        "Authorization": "Bearer ${HUB_SECRET_BACK}",
        "X-Hub-Conversation": "{conversation}",
        "X-Hub-User": "{user}",
    }
    hub = await start_hub(
        {"name": "back", "kind": "http", "url": f"{server.url}/agent", "remote_id": "auto", "headers": headers}
    )
    record = await ask(hub, "echo from afar", agent="back")
    assert record.response == "echo: echo from afar"
    assert server.query('select "user", agent from routing_decision where trace_id = ?', record.trace_id) == [
        ("caller-1", "echo")
    ]
