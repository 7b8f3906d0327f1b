"""One real worker, killed, overloaded and ill-treated."""

import itertools
import json
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
import requests

from tests.support import wait_for
from tests.support.collector import collecting, spans_in
from tests.support.committee import STURDY
from tests.support.hubs import llm, python
from tests.support.process import HubProcess, events
from tests.support.upstream import HANG, delta, say, stream

CONFIG = {
    "agents": [
        python("echo"),
        python("endless", breaker=STURDY),
        python("breaks_midway", breaker=STURDY),
        python("caller", tools=["pay_slowly"]),
        llm("model"),
    ],
    "policies": [{"name": "always", "tool": "pay", "effect": "approve"}],
}
CAPACITY = 8


def serve(hub, provider, **env):
    hub.env |= {"HUB_LLM_BASE_URL": provider.url, "HUB_RATE_LIMIT": "100000/minute", **env}
    hub.start("--init", hub.write(CONFIG)).populate({"main": {"tools": ["pay"]}})
    return hub


@pytest.fixture(scope="module")
def small(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("small"), DATABASE_URL="")
    try:
        yield serve(hub, provider, HUB_MAX_REQUESTS=str(CAPACITY))
    finally:
        hub.stop()


@contextmanager
def unharmed(hub, megabytes=60):
    """Another caller is answered all the while, and the hub's memory stays within bounds."""
    process, done = psutil.Process(hub.process.pid), threading.Event()

    def carry_on():
        most = 0
        while not done.wait(0.05) or not most:
            assert hub.chat("hello", agent="echo")["response"] == "echo: hello"
            most = max(most, process.memory_info().rss)
        return most

    before = process.memory_info().rss
    with ThreadPoolExecutor() as pool:
        other = pool.submit(carry_on)
        try:
            yield
        finally:
            done.set()
    assert other.result() - before < megabytes * 2**20


def raw_post(hub, path, framing, body=b"", receive_buffer=0):
    client = socket.socket()
    if receive_buffer:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    client.settimeout(30)
    client.connect(("127.0.0.1", hub.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {hub.keys['main']}\r\n{framing}\r\n\r\n"
    client.sendall(head.encode() + body)
    return client


def test_after_kill_9_under_load_every_completed_reply_is_logged_and_no_tool_ran_twice(fresh, upstream, tmp_path):
    serve(fresh, upstream)
    completed, numbers = {}, itertools.count()

    def keep_paying():
        with suppress(requests.RequestException):
            while True:
                number = next(numbers)
                call = json.dumps(["pay_slowly", {"ledger": str(tmp_path / f"ledger{number}"), "seconds": 0.05}])
                body = {"message": call, "agent": "caller", "stream": bool(number % 2)}
                response = fresh.post("/api/chat", body, stream=True)
                done = dict(events(response)).get("done") if body["stream"] else response.json()
                if done:
                    completed[done["decision"].replace("-", "")] = call

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(keep_paying) for _ in range(16)]
        try:
            wait_for(lambda: len(completed) > 100)
        finally:
            fresh.process.kill()
    assert [client.result() for client in clients] == [None] * 16
    fresh.start()

    both = "select d.id, e.message from routing_decision d join routing_exchange e on e.decision = d.id"
    logged = {str(pk).replace("-", ""): message for pk, message in fresh.query(f"{both} where d.response = '\"paid\"'")}
    assert completed.items() <= logged.items()
    wait_for(lambda: not fresh.query("select 1 from routing_toolcall where status = 'running'"))
    ledgers = list(tmp_path.glob("ledger*"))
    assert {ledger.read_text() for ledger in ledgers} <= {"paid\n", ""}
    audited = str(fresh.query("select args from routing_toolcall"))
    assert len(ledgers) > 100
    assert all(str(ledger) in audited for ledger in ledgers)


def test_sigterm_lets_replies_finish_logs_those_that_cannot_and_flushes_spans(fresh, upstream):
    upstream.script("model", say("Quick", stopping := threading.Event(), " enough"), stream(delta("So far"), HANG))
    with collecting() as (collector, received), requests.Session() as kept:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        serve(fresh, upstream, HUB_GRACE_SECONDS="3", **env)
        kept.get(f"{fresh.url}/readyz").raise_for_status()
        body = {"message": "hi", "agent": "model", "stream": True}
        streams = [events(fresh.post("/api/chat", body, stream=True)) for _ in range(2)]
        fresh.process.terminate()
        wait_for(lambda: kept.get(f"{fresh.url}/readyz").status_code == 503)
        stopping.set()
        late = kept.post(f"{fresh.url}/api/chat", json=body, headers={"Authorization": f"Bearer {fresh.keys['main']}"})
        assert (late.status_code, late.headers["Retry-After"]) == (503, "1")
        assert fresh.process.wait(20) == 0
    finished, cut = [list(each)[-1][1] for each in streams]
    assert (finished["response"], "restarting" in cut["error"]) == ("Quick enough", True)
    logged = fresh.query("select outcome, response from routing_decision order by created")
    assert logged == [("answered", "Quick enough"), ("failed", "So far")]
    roots = {span.trace_id.hex() for span in spans_in(received) if span.name == "hub request"}
    assert roots == {finished["trace_id"], cut["trace_id"]}
    assert "Traceback" not in fresh.log


@contextmanager
def locked(hub):
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as other:
        other.execute("begin immediate")
        yield


@contextmanager
def full(hub):
    """The kernel refuses the hub's every write to a file, as it would on a full disk."""
    process = psutil.Process(hub.process.pid)
    if not hasattr(process, "rlimit"):
        pytest.skip("needs Linux")
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)


@pytest.mark.own_database
@pytest.mark.parametrize("fault", [locked, full])
def test_a_sqlite_file_that_takes_no_writes_gives_503_and_loses_nothing(small, upstream, fault):
    upstream.script("model", say("Begun", rest := threading.Event()))
    body = {"message": fault.__name__, "agent": "model"}
    begun = events(small.post("/api/chat", body | {"stream": True}, stream=True))
    with fault(small):
        rest.set()
        assert list(begun)[-1][1]["error"]["code"] == "unavailable"
        refused = small.post("/api/chat", body)
        assert (refused.status_code, refused.headers["Retry-After"], len(upstream.calls("model"))) == (503, "5", 1)
        assert [small.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    wait_for(lambda: small.get("/readyz").ok)
    assert small.post("/api/chat", body).ok
    assert small.query("select count(*) from routing_decision where message = ?", fault.__name__) == [(2,)]


@pytest.mark.own_database
def test_a_call_that_was_refused_for_a_locked_database_does_not_wait_for_approval(fresh, upstream):
    serve(fresh, upstream, DATABASE_URL="")
    with locked(fresh):
        assert fresh.post("/api/tools/pay", {"args": {"amount": 500}}).status_code == 503
    wait_for(lambda: fresh.get("/readyz").ok)
    fresh.stop()  # which waits for the write that was held up
    assert fresh.query("select status from routing_toolcall") in ([("failed",)], [])  # SQLite may have given up first
    assert fresh.query("select * from routing_approval") == []


@pytest.mark.own_database
def test_past_its_capacity_the_hub_sheds_load(small, upstream):
    upstream.script("model", say("Wait", release := threading.Event()))
    body = {"message": "hi", "agent": "model", "stream": True}
    held = [small.post("/api/chat", body, stream=True) for _ in range(CAPACITY)]
    completion = {"model": "echo", "messages": [{"role": "user", "content": "hi"}]}
    shed = [small.post("/api/chat", body), small.post("/api/route", {"message": "hi"})]
    shed += [small.post("/v1/chat/completions", completion)]
    assert small.get("/readyz").ok
    release.set()
    assert {(each.status_code, each.headers["Retry-After"], each.json()["error"]["code"]) for each in shed} == {
        (503, "1", "overloaded")
    }
    assert [list(events(each))[-1][0] for each in held] == ["done"] * CAPACITY
    assert small.post("/v1/chat/completions", completion).ok


@pytest.mark.own_database
@pytest.mark.parametrize("path", ["/api/chat", "/admin/login/"])
@pytest.mark.parametrize("framing", [f"Content-Length: {300 * 2**20}", "Transfer-Encoding: chunked"])
def test_a_body_of_300_mb_is_refused_without_being_kept(small, path, framing):
    piece = b"x" * 2**20
    piece = b"100000\r\n%b\r\n" % piece if "chunked" in framing else piece
    enough = 59 if "chunked" in framing and path == "/api/chat" else 3  # with a key, it may be files
    with unharmed(small), raw_post(small, path, framing, piece * enough) as client:
        assert client.recv(12) == b"HTTP/1.1 413"
        with suppress(ConnectionError):
            for _ in range(300 - enough):
                client.sendall(piece)


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("depth", "words"), [*((depth, "nested too deeply") for depth in (300, 900, 200_000)), (900_000, "JSON values")]
)
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", '{"message": %s}'),
        ("/v1/chat/completions", '{"messages": [{"role": "user", "content": "hi"}], "response_format": {"a": %s}}'),
        ("/api/tools/pay", '{"args": {"amount": %s}}'),
    ],
)
def test_deeply_nested_json_is_refused(small, path, body, depth, words):
    with unharmed(small):
        response = small.post(path, data=body % ("[" * depth + "]" * depth))
    assert (response.status_code, words in response.text) == (400, True)


@pytest.mark.own_database
def test_a_yaml_alias_bomb_is_refused(small):
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    with unharmed(small):
        done = small.run("apply", small.write(f"a0: &a0 [x]\n{levels}agents: *a29\n", "bomb.yaml"), check=False)
    assert (done.returncode, "aliases" in done.stderr) == (1, True)


@pytest.mark.own_database
def test_a_client_that_never_reads_is_cut_off_and_one_that_is_only_late_is_not(small, upstream):
    upstream.script("model", stream(b'data: {"choices": [{"delta": {"content": "x"}}]}\n\n' * 40_000, HANG))
    body = json.dumps({"model": "model", "messages": [{"role": "user", "content": "unread"}], "stream": True}).encode()
    framing = f"Content-Length: {len(body)}"
    with (
        unharmed(small),
        raw_post(small, "/v1/chat/completions", framing, body, receive_buffer=4096),
        raw_post(small, "/v1/chat/completions", framing, body) as late,
    ):
        time.sleep(2)  # how late it is
        chunks = (line for line in late.makefile("rb") if line.startswith(b"data: "))
        assert len(list(itertools.islice(chunks, 40_000))) == 40_000
        wait_for(lambda: any(call.hung_up for call in upstream.calls("model")), 40)
        assert [call.hung_up for call in upstream.calls("model")].count(True) == 1


@pytest.mark.own_database
@pytest.mark.parametrize("agent", ["breaks_midway", "endless"])
def test_an_agent_that_raises_or_never_ends_in_mid_stream_ends_in_an_error(small, agent):
    body = {"model": agent, "messages": [{"role": "user", "content": "hi"}], "stream": True}
    with unharmed(small):
        for _ in range(3):
            last = list(events(small.post("/v1/chat/completions", body, stream=True)))[-1][1]
            assert last["error"]["code"] == "interrupted"
