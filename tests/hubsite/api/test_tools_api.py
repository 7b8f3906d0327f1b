import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import wait_for
from tests.support.hubs import python
from tests.support.process import ROOT, events


@pytest.mark.parametrize(
    ("tool", "args", "status"),
    [
        ("pay", {"amount": 5}, 200),
        ("pay", {"amount": 5000}, 403),
        ("find", {"query": "x"}, 403),
        ("nope", {}, 404),
        ("pay", {"amount": "5"}, 422),
        ("pay", {"amount": float("nan")}, 422),
        ("pay", [5], 422),
        ("misbehave", {"how": "decline"}, 409),
        ("misbehave", {"how": "raise"}, 502),
        ("stall", {}, 504),
    ],
)
def test_calling_a_tool_directly(server, tool, args, status):
    response = server.post(f"/api/tools/{tool}", key="sidecar", data=json.dumps({"args": args}))
    assert response.status_code == status
    assert response.json().keys() == {"result" if status == 200 else "error"}


def test_a_key_lists_the_tools_that_it_may_call_and_an_admin_sees_who_may(server):
    assert server.get("/api/tools").json() == {"items": []}
    pay = server.get("/api/tools", "sidecar").json()["items"][0]
    assert (pay["name"], pay["schema"]["required"], "keys" in pay) == ("pay", ["amount"], False)
    pay = next(each for each in server.get("/api/tools", "admin").json()["items"] if each["name"] == "pay")
    assert (pay["agents"], pay["keys"], pay["policies"]) == (["caller"], ["sidecar"], ["huge", "large"])


def test_a_direct_call_waits_for_an_admin_and_only_its_caller_reads_it(server):
    response = server.post("/api/tools/pay", {"args": {"amount": 500}, "user": "u1"}, "sidecar")
    url = f"/api/approvals/{response.json()['approval']}"
    assert (response.status_code, server.get(url, "sidecar").json()["status"]) == (202, "pending")
    as_user = [server.get(url, "sidecar", headers={"X-Hub-User": user}).status_code for user in ("u1", "u2")]
    assert (*as_user, server.get(url).status_code) == (200, 404, 404)
    assert server.post(f"{url}/approve", key="sidecar").status_code == 403
    assert [server.post(f"{url}/{action}", key="admin").status_code for action in ("approve", "reject")] == [200, 409]
    done = server.get(url, "sidecar").json()
    assert (done["result"], done["decided_by"], done["user"]) == ({"paid": 500, "to": "supplier"}, "key admin", "u1")


def test_a_stream_shows_tool_calls_and_the_approval_has_the_agents_reply(server):
    body = {"message": json.dumps(["pay", {"amount": 200}]), "agent": "caller", "stream": True}
    received = dict(events(server.post("/api/chat", body, stream=True)))
    assert (received["tool"]["status"], received["done"]["approvals"]) == ("waiting", [received["tool"]["id"]])
    server.post(f"/api/approvals/{received['tool']['id']}/approve", key="admin")
    assert wait_for(lambda: server.get(f"/api/approvals/{received['tool']['id']}").json()["reply"]).startswith(
        "succeeded"
    )


def test_an_approval_outlasts_a_restart_and_a_call_cut_off_by_a_crash_is_not_run_again(fresh):
    ledger = fresh.folder / "ledger"
    config = {
        "agents": [python("caller", tools=["pay_slowly"])],
        "policies": [{"name": "always", "tool": "pay_slowly", "effect": "approve"}],
    }
    fresh.start("--init", fresh.write(config)).populate({"main": {"admin": True}})
    (approval,) = fresh.chat(json.dumps(["pay_slowly", {"ledger": str(ledger), "seconds": 20}]), agent="caller")[
        "approvals"
    ]
    url = f"/api/approvals/{approval}"
    fresh.stop()
    fresh.start()
    with ThreadPoolExecutor() as pool:
        pool.submit(fresh.post, f"{url}/approve")
        wait_for(lambda: ledger.exists() and ledger.read_text())
        fresh.process.kill()
    fresh.process.wait()
    fresh.start()
    assert wait_for(lambda: fresh.get(url).json()["reply"], 20).startswith("unknown")
    assert (fresh.post(f"{url}/approve").status_code, ledger.read_text()) == (409, "paid\n")


def test_the_sidecar_example(fresh):
    fresh.start().populate({"main": {"tools": ["lookup_order", "issue_refund"]}})
    env = fresh.env | {"HUB_URL": fresh.url, "HUB_KEY": fresh.keys["main"]}
    output = subprocess.run(
        [sys.executable, ROOT / "examples/sidecar.py"], env=env, capture_output=True, text=True
    ).stdout
    assert [line.split(":")[0] for line in output.splitlines()] == ["routed to orders", "200", "202", "422", "403"]
