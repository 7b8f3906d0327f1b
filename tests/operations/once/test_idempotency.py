import sqlite3
import uuid
from contextlib import closing
from functools import partial

import pytest
import requests

from tests.support import wait_for
from tests.support.ledger import AGENTS, together
from tests.support.process import HubProcess


@pytest.fixture
def headers():
    return {"Idempotency-Key": uuid.uuid4().hex}


def bodies(ledger, **plan):
    message = ledger.message(**plan)
    return {
        "/api/chat": {"message": message, "agent": "clerk"},
        "/v1/chat/completions": {"model": "clerk", "messages": [{"role": "user", "content": message}]},
        "/api/tools/book": {"args": ledger.args()},
        "/agent/clerk": {"message": message},
    }


@pytest.mark.parametrize(
    ("path", "more"),
    [
        *[(path, {"stream": stream}) for path in ("/api/chat", "/v1/chat/completions") for stream in (False, True)],
        ("/api/tools/book", {}),
        ("/agent/clerk", {}),
    ],
)
def test_a_repeat_gets_the_first_reply_and_runs_nothing(hub, ledger, headers, path, more):
    first, repeat = (hub.post(path, bodies(ledger)[path] | more, headers=headers) for _ in range(2))
    assert (first.status_code, repeat.status_code, repeat.text) == (200, 200, first.text)
    assert repeat.headers["Content-Type"] == first.headers["Content-Type"]
    assert (repeat.headers["Idempotent-Replayed"], ledger.booked) == ("true", {"A": 1})


def test_a_key_is_private_to_its_caller_and_to_its_request(hub, ledger, headers):
    body = bodies(ledger)["/api/chat"]
    mine, theirs = (hub.post("/api/chat", body, key, headers=headers) for key in ("main", "other"))
    assert (mine.json()["decision"] != theirs.json()["decision"], ledger.booked) == (True, {"A": 2})
    changed = hub.post("/api/chat", body | {"message": ledger.message("B")}, headers=headers)
    assert (changed.status_code, ledger.booked) == (422, {"A": 2})


def test_a_repeat_that_arrives_meanwhile_gets_a_409(hub, ledger, headers):
    send = partial(hub.post, "/api/chat", bodies(ledger, after=0.5)["/api/chat"], headers=headers)
    assert sorted(response.status_code for response in together(send, send, send)) == [200, 409, 409]
    assert ledger.booked == {"A": 1}


def test_a_caller_who_hung_up_gets_the_reply_on_its_repeat(hub, ledger, headers):
    send = partial(hub.post, "/api/chat", bodies(ledger, held=True)["/api/chat"], headers=headers)
    with pytest.raises(requests.Timeout):
        send(timeout=0.3)
    ledger.release()
    wait_for(lambda: send().status_code == 200)
    assert (send().json()["response"], ledger.booked) == ("booked A", {"A": 1})


def test_a_refusal_that_ran_nothing_frees_the_key(hub, ledger, headers):
    send = partial(hub.post, "/api/chat", bodies(ledger)["/api/chat"], "once", headers=headers)
    hub.post("/api/chat", {"message": "hello", "agent": "counter"}, "once")
    assert send().status_code == 429

    def status_once_admitted():
        status = send().status_code
        return None if status == 429 else status

    assert (wait_for(status_once_admitted), ledger.booked) == (200, {"A": 1})


def test_an_unlogged_reply_is_not_kept_and_its_repeat_gets_a_409(hub, ledger, headers):
    send = partial(hub.post, "/api/chat", {"message": ledger.message("secret"), "agent": "discreet"}, headers=headers)
    assert (send().status_code, send().status_code, ledger.booked) == (200, 409, {"secret": 1})
    assert "secret" not in str(hub.query("select * from routing_idempotencyrecord"))


def test_erasing_a_caller_takes_the_reply_and_still_stops_a_repeat(hub, ledger, headers):
    body = {"message": ledger.message("forgotten"), "agent": "clerk"}
    body["user"] = "leaver"
    hub.post("/api/chat", body, "erased", headers=headers)
    hub.run("erase", "--key", "erased", "leaver")
    assert "forgotten" not in str(hub.query("select * from routing_idempotencyrecord"))
    assert (hub.post("/api/chat", body, "erased", headers=headers).status_code, ledger.booked) == (
        409,
        {"forgotten": 1},
    )


def test_keys_outlive_a_crash_and_end_after_a_day(fresh, ledger):
    fresh.start("--init", fresh.write({"agents": AGENTS})).populate({"main": {}})

    def send(order, **plan):
        body = {"message": ledger.message(order, **plan), "agent": "clerk"}
        return fresh.post("/api/chat", body, headers={"Idempotency-Key": order})

    def crash():
        wait_for(lambda: ledger.booked["cut"])
        fresh.process.kill()

    first = send("whole")
    with pytest.raises(requests.ConnectionError):
        together(partial(send, "cut", after=20), crash)
    fresh.start()
    assert (send("whole").text, send("cut", after=20).status_code) == (first.text, 409)
    assert ledger.booked == {"whole": 1, "cut": 1}

    fresh.query("update routing_idempotencyrecord set created = '2020-01-01 00:00:00'")
    assert (send("whole").status_code, ledger.booked["whole"]) == (200, 2)


def call_over_mcp(hub, headers, number, name, arguments):
    body = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return hub.post("/mcp", body, headers=headers | {"Accept": "application/json, text/event-stream"})


@pytest.mark.parametrize("name", ["book", "ask"])
def test_a_repeat_over_mcp_gets_the_first_result_under_its_own_id(hub, ledger, headers, name):
    arguments = ledger.args() if name == "book" else bodies(ledger)["/api/chat"]
    first, repeat = (call_over_mcp(hub, headers, number, name, arguments).json() for number in (1, 2))
    assert (repeat, ledger.booked) == (first | {"id": 2}, {"A": 1})
    assert call_over_mcp(hub, headers, 3, "book", ledger.args("B")).status_code == 422


def test_over_mcp_only_a_call_that_ran_uses_the_key(hub, ledger, headers):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert hub.post("/mcp", listing, headers=headers | {"Accept": "application/json, text/event-stream"}).ok
    assert call_over_mcp(hub, headers, 2, "book", {}).json()["result"]["isError"]
    assert (call_over_mcp(hub, headers, 3, "book", ledger.args()).status_code, ledger.booked) == (200, {"A": 1})


@pytest.mark.own_database
def test_a_503_from_a_stalled_database_frees_the_key(tmp_path, ledger, headers):
    hub = HubProcess(tmp_path, DATABASE_URL="")
    try:
        hub.start("--init", hub.write({"agents": AGENTS})).populate({"main": {}})
        send = partial(hub.post, "/api/chat", bodies(ledger)["/api/chat"], headers=headers)
        with closing(sqlite3.connect(hub.data / "hub.sqlite3", timeout=20)) as blocker:
            blocker.execute("begin immediate")
            assert send().status_code == 503
        wait_for(lambda: send().status_code == 200)
        assert ledger.booked == {"A": 1}
    finally:
        hub.stop()


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_still_queued_at_a_sigterm_gets_a_503_and_frees_its_key(fresh, ledger, stream):
    fresh.env["HUB_GRACE_SECONDS"] = "0.2"
    fresh.start("--init", fresh.write({"agents": AGENTS})).populate({"main": {}})

    def send(order, **plan):
        body = {"message": ledger.message(order, **plan), "agent": "clerk", "conversation": "c", "stream": stream}
        return fresh.post("/api/chat", body, headers={"Idempotency-Key": order})

    def queue_behind():
        wait_for(lambda: ledger.booked["first"])
        return send("queued")

    def terminate():
        wait_for(lambda: len(fresh.query("select 1 from routing_turnticket")) == 2)
        fresh.stop()

    _, queued, _ = together(partial(send, "first", after=3), queue_behind, terminate)
    assert (queued.status_code, queued.headers["Retry-After"]) == (503, "1")
    fresh.start()
    assert (send("queued").status_code, send("first", after=3).headers["Idempotent-Replayed"]) == (200, "true")
    assert ledger.booked == {"first": 1, "queued": 1}
